package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/connect"
)

// Names in the configuration of NATS.
const (
	// CalloutUser answers the callout. It is in the system account, where it can also list and end connections.
	CalloutUser = "tender-logins"
	// RefusedAccount leads nowhere. A client that asks why it is refused is let in there for a moment.
	RefusedAccount = "REFUSED"
	// LoginTimeout is how long NATS waits for the callout's answer.
	LoginTimeout = 10 * time.Second
)

const (
	calloutSubject = "$SYS.REQ.USER.AUTH"
	// loginsAtOnce bounds the logins that are being judged. They share their reads of the store.
	loginsAtOnce = 256
)

// Authority judges one kind of login. Its methods may be called concurrently.
type Authority interface {
	// Kind tells its connections from those of other authorities. It is one lower-case word.
	Kind() string
	// Admit returns ErrUnknown for credentials that it does not know, and the next authority is then asked. With an
	// error for which IsRefusal is false, it is asked again.
	Admit(ctx context.Context, request *jwt.AuthorizationRequest) (Login, error)
	// Ended returns those of its open connections that it would not admit in the same way now.
	Ended(ctx context.Context, open []Connection) ([]Connection, error)
	// Watch calls changed whenever a login may have ended, until ctx ends.
	Watch(ctx context.Context, changed func())
}

// Login is what an admitted client gets. Many logins may share an account, if their subjects keep them apart.
type Login struct {
	User, Account string
	// Unrestricted allows every subject of the account. Otherwise only those of the two lists are allowed.
	Unrestricted       bool
	Publish, Subscribe []string
	// Expires, if set, is when NATS itself ends the connection.
	Expires time.Time
	// Version comes back in the Connection. It stands for all that the login was granted on.
	Version string
}

// callout answers NATS's auth callout, and ends the connections whose logins have ended.
type callout struct {
	system      *nats.Conn
	log         *slog.Logger
	authorities []Authority
	issuer      nkeys.KeyPair
}

// issuerKey signs the callout's answers, as NATS demands. It is the same everywhere, and guards nothing: only CalloutUser
// can hear a request or reach its reply subject, and whoever has that password would have a secret key too.
func issuerKey() nkeys.KeyPair {
	seed := sha256.Sum256([]byte("tender auth callout"))
	key, _ := nkeys.FromRawSeed(nkeys.PrefixByteAccount, seed[:]) // Only a seed of another length is an error.
	return key
}

// Issuer is the public key that the configuration of NATS names.
func Issuer() string {
	public, _ := issuerKey().PublicKey() // It fails only for a damaged seed.
	return public
}

// AnswerLogins serves the callout on a connection of CalloutUser, beside any other replicas, until stop is called.
func AnswerLogins(system *nats.Conn, log *slog.Logger, authorities ...Authority) (stop func(), err error) {
	c := &callout{system: system, log: log, authorities: authorities, issuer: issuerKey()}
	ctx, cancel := context.WithCancel(context.Background())
	turns := make(chan struct{}, loginsAtOnce)
	sub, err := system.QueueSubscribe(calloutSubject, "tender", func(m *nats.Msg) {
		turns <- struct{}{}
		go func() {
			defer func() { <-turns }()
			if err := c.answer(ctx, m); err != nil && ctx.Err() == nil {
				log.Warn("cannot judge a login to NATS", "error", err)
			}
		}()
	})
	if err != nil {
		cancel()
		return nil, fmt.Errorf("listen for logins: %w", err)
	}
	var running sync.WaitGroup
	changes := make(chan struct{}, 1)
	running.Go(func() { c.keepSweeping(ctx, changes) })
	for _, authority := range authorities {
		running.Go(func() {
			authority.Watch(ctx, func() {
				select {
				case changes <- struct{}{}:
				default:
				}
			})
		})
	}
	stop = func() {
		_ = sub.Unsubscribe() // It fails for a closed connection.
		cancel()
		running.Wait()
	}
	if err := system.Flush(); err != nil {
		stop()
		return nil, fmt.Errorf("listen for logins: %w", err)
	}
	return stop, nil
}

// answer says nothing if the store cannot be read, since a client that is refused twice gives up for good.
func (c *callout) answer(ctx context.Context, m *nats.Msg) error {
	request, err := jwt.DecodeAuthorizationRequestClaims(string(m.Data))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, LoginTimeout)
	defer cancel()
	kind, login, err := c.judge(ctx, &request.AuthorizationRequest)
	for err != nil && !IsRefusal(err) {
		if clock.Sleep(ctx, 250*time.Millisecond) != nil {
			return err
		}
		kind, login, err = c.judge(ctx, &request.AuthorizationRequest)
	}
	// NATS tells a client no reason. Only the holder of real credentials gets one here.
	if err != nil && !errors.Is(err, ErrUnknown) && request.ConnectOptions.Name == connect.AsksWhy {
		login, err = tellRefusal(err), nil
	}
	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	response.Audience = request.Server.ID
	if err != nil {
		response.Error = err.Error()
	} else if response.Jwt, err = userClaims(request.UserNkey, kind, login).Encode(c.issuer); err != nil {
		return err
	}
	signed, err := response.Encode(c.issuer)
	if err != nil {
		return err
	}
	return m.Respond([]byte(signed))
}

// judge returns the kind of the authority that has admitted a client.
func (c *callout) judge(ctx context.Context, request *jwt.AuthorizationRequest) (kind string, login Login, err error) {
	for _, authority := range c.authorities {
		switch login, err := authority.Admit(ctx, request); {
		case err == nil:
			return authority.Kind(), login, nil
		case !errors.Is(err, ErrUnknown):
			return "", Login{}, err
		}
	}
	return "", Login{}, ErrUnknown
}

// tellRefusal lets a client do nothing but ask for its user's name, which is the reason.
func tellRefusal(reason error) Login {
	return Login{
		User: connect.RefusedPrefix + reason.Error(), Account: RefusedAccount, Expires: time.Now().Add(LoginTimeout),
		Publish: []string{connect.UserInfoSubject}, Subscribe: []string{"_INBOX.*.*"},
	}
}

func userClaims(userKey, kind string, login Login) *jwt.UserClaims {
	claims := jwt.NewUserClaims(userKey)
	claims.Name, claims.Audience = login.User, login.Account
	if kind != "" {
		claims.Tags = jwt.TagList{tagOf(kind) + login.Version}
	}
	if !login.Expires.IsZero() {
		claims.Expires = login.Expires.Unix()
	}
	if !login.Unrestricted {
		claims.Pub, claims.Sub = allowOnly(login.Publish), allowOnly(login.Subscribe)
	}
	return claims
}

// allowOnly is needed because NATS takes an empty list to allow everything.
func allowOnly(subjects []string) jwt.Permission {
	if len(subjects) == 0 {
		return jwt.Permission{Deny: []string{">"}}
	}
	return jwt.Permission{Allow: subjects}
}
