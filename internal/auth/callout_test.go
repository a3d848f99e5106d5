package auth

import (
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// keyHolders is an Authority for clients that each prove a key of their own, and share one account.
type keyHolders struct {
	known   sync.Map
	changes chan struct{}
}

func (*keyHolders) Kind() string { return "key" }

func (k *keyHolders) Admit(_ context.Context, request *jwt.AuthorizationRequest) (Login, error) {
	public := request.ConnectOptions.Nkey
	key, keyErr := nkeys.FromPublicKey(public)
	signature, err := base64.RawURLEncoding.DecodeString(request.ConnectOptions.SignedNonce)
	if _, known := k.known.Load(public); !known || keyErr != nil || err != nil || key.Verify([]byte(request.ClientInformation.Nonce), signature) != nil {
		return Login{}, ErrUnknown
	}
	return Login{User: public, Account: "SHARED", Subscribe: []string{"own." + public}}, nil
}

func (k *keyHolders) Ended(_ context.Context, open []Connection) ([]Connection, error) {
	return slices.DeleteFunc(open, func(c Connection) bool {
		_, known := k.known.Load(c.User)
		return known
	}), nil
}

func (k *keyHolders) Watch(ctx context.Context, changed func()) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-k.changes:
			changed()
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serveKeyHolders returns a function that logs in over WebSocket.
func serveKeyHolders(t *testing.T, holders *keyHolders) func(key nkeys.KeyPair) (*nats.Conn, error) {
	system := server.NewAccount(server.DEFAULT_SYSTEM_ACCOUNT)
	running := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, AuthTimeout: 60, AlwaysEnableNonce: true, DisableShortFirstPing: true,
		Websocket: server.WebsocketOpts{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoTLS: true, HandshakeTimeout: time.Minute},
		Accounts:  []*server.Account{system, server.NewAccount("SHARED")}, SystemAccount: system.Name,
		Users:       []*server.User{{Username: CalloutUser, Password: "secret", Account: system}},
		AuthCallout: &server.AuthCallout{Issuer: Issuer(), Account: system.Name, AuthUsers: []string{CalloutUser}},
	}))
	running.Start()
	t.Cleanup(running.Shutdown)
	if !running.ReadyForConnections(time.Minute) {
		t.Fatal("NATS does not start")
	}
	conn := must(nats.Connect(running.ClientURL(), nats.UserInfo(CalloutUser, "secret"), nats.Timeout(time.Minute)))
	t.Cleanup(conn.Close)
	// The first authority knows nobody, as that of tokens would not know these.
	t.Cleanup(must(AnswerLogins(conn, slog.New(slog.DiscardHandler), nobody{}, holders)))
	return func(key nkeys.KeyPair) (*nats.Conn, error) {
		conn, err := nats.Connect(running.WebsocketURL(), nats.Nkey(must(key.PublicKey()), key.Sign), nats.NoReconnect(), nats.Timeout(time.Minute),
			nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		t.Cleanup(conn.Close)
		return conn, err
	}
}

type nobody struct{}

func (nobody) Kind() string { return "nobody" }
func (nobody) Admit(context.Context, *jwt.AuthorizationRequest) (Login, error) {
	return Login{}, ErrUnknown
}
func (nobody) Ended(_ context.Context, open []Connection) ([]Connection, error) { return open, nil }
func (nobody) Watch(context.Context, func())                                    {}

func TestEachAuthorityAdmitsConfinesAndEndsItsOwnLogins(t *testing.T) {
	holders := &keyHolders{changes: make(chan struct{})}
	login := serveKeyHolders(t, holders)
	stays, leaves := must(nkeys.CreateUser()), must(nkeys.CreateUser())
	// Over WebSocket, the client may report the closed socket in place of the refusal.
	if _, err := login(stays); err == nil {
		t.Fatal("an unknown key gets in")
	}
	holders.known.Store(must(stays.PublicKey()), true)
	holders.known.Store(must(leaves.PublicKey()), true)
	kept, ended := must(login(stays)), must(login(leaves))
	closed := ended.StatusChanged(nats.CLOSED)
	holders.known.Delete(must(leaves.PublicKey()))
	holders.changes <- struct{}{}
	select {
	case <-closed:
	case <-time.After(time.Minute):
		t.Fatal("the connection does not end")
	}

	own := "own." + must(stays.PublicKey())
	must(kept.SubscribeSync(own))
	if err := errors.Join(kept.Flush(), kept.LastError()); err != nil {
		t.Errorf("the other connection, on its own subject: %v", err)
	}
	if err := errors.Join(kept.Publish(own, nil), kept.Flush(), kept.LastError()); !errors.Is(err, nats.ErrPermissionViolation) {
		t.Errorf("publishing with an empty list of subjects: %v", err)
	}
}
