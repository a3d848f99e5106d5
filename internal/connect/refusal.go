package connect

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
)

// UserInfoSubject is where NATS tells a client its own user, account and permissions.
const UserInfoSubject = "$SYS.REQ.USER.INFO"

// NATS gives a client no reason for a refusal. So the client logs in again under the name AsksWhy, and the auth callout
// lets it in where it can do nothing, as a user whose name is RefusedPrefix and the reason.
const (
	AsksWhy       = "tender, asking why it is refused"
	RefusedPrefix = "refused: "
)

// User is who a connection is on NATS.
type User struct{ User, Account string }

// WhoAmI asks NATS.
func WhoAmI(conn *nats.Conn) (User, error) {
	reply, err := conn.Request(UserInfoSubject, nil, dialTimeout)
	if err != nil {
		return User{}, err
	}
	var info struct{ Data User }
	err = json.Unmarshal(reply.Data, &info)
	return info.Data, err
}

// refusedError is nats.ErrAuthorization with its reason.
type refusedError string

func (e refusedError) Error() string { return string(e) }
func (refusedError) Unwrap() error   { return nats.ErrAuthorization }

// connectWith is nats.Connect for a secret that may be the root token or any stored one.
func connectWith(secret, url string, options []nats.Option) (*nats.Conn, error) {
	conn, err := connectPatiently(url, options)
	if secret == "" || !errors.Is(err, nats.ErrAuthorization) {
		return conn, err
	}
	if NameIn(secret) == "" {
		// It went as the root's password, which NATS judges by itself. It may be a stored token whose secret somebody has chosen.
		options = append(options, nats.UserInfo(TokenPrefix, secret))
		second, secondErr := connectPatiently(url, options)
		if secondErr == nil {
			return second, nil
		}
		// With nobody to ask, the first refusal stands.
		if !errors.Is(secondErr, nats.ErrAuthorization) {
			return nil, err
		}
	}
	if asking, askErr := connectPatiently(url, append(options, nats.Name(AsksWhy), nats.NoReconnect())); askErr == nil {
		defer asking.Close()
		told, _ := WhoAmI(asking) // Without it, the error is NATS's own.
		if reason, isTold := strings.CutPrefix(told.User, RefusedPrefix); isTold {
			return nil, refusedError(reason)
		}
	}
	return nil, err
}

// slowLogin is in the client's error when an external NATS has pinged it, as it does two seconds into a login.
const slowLogin = "expected 'PONG', got 'PING'"

// slowLoginTries take about as long together as NATS waits for the callout.
const slowLoginTries = 5

var errLoginUnanswered = errors.New("nobody answers its question about the token in time; a planner or a status service must run")

func connectPatiently(url string, options []nats.Option) (*nats.Conn, error) {
	for range slowLoginTries {
		if conn, err := nats.Connect(url, options...); err == nil || !strings.Contains(err.Error(), slowLogin) {
			return conn, err
		}
	}
	return nil, errLoginUnanswered
}
