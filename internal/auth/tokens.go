package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/jwt/v2"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// errSession keeps sessions off NATS. Anybody whom a rule names can open them without end, and each would take an account.
// An admin's could write to the store under any name.
var errSession = errors.New("a session works only on the gateway; use --server, or a token")

// Accounts gives each token that is no admin's an account of its own.
type Accounts interface {
	// Place returns the account's name, which stays the same for as long as the token does.
	Place(ctx context.Context, holder Holder) (string, error)
}

// Tokens is the Authority for the root token and the stored ones.
type Tokens struct {
	Keyring *Keyring
	// Home is the account of Tender's streams, into which admins go.
	Home     string
	Accounts Accounts
}

// Kind implements Authority.
func (Tokens) Kind() string { return "token" }

// Admit takes the secret as a token or as a password, and the user's name counts for nothing.
func (t Tokens) Admit(ctx context.Context, request *jwt.AuthorizationRequest) (Login, error) {
	holder, err := t.Keyring.Identify(ctx, cmp.Or(request.ConnectOptions.Token, request.ConnectOptions.Password))
	if err != nil {
		return Login{}, err
	}
	return t.loginOf(ctx, holder)
}

func (t Tokens) loginOf(ctx context.Context, holder Holder) (login Login, err error) {
	if holder.IsSession() {
		return Login{}, errSession
	}
	if holder.Name == "" {
		// It needs no version: a new root token comes with a restart of NATS, which ends all connections.
		return Login{User: connect.RootUser, Account: t.Home, Unrestricted: true}, nil
	}
	login = Login{User: UserOf(holder.Name, holder.Role), Account: t.Home, Unrestricted: holder.Role == api.RoleAdmin}
	if !login.Unrestricted {
		account := AccountOf(holder.Name, holder.Role)
		login.Publish, login.Subscribe = account.Publishable(), account.Subscribable()
		if login.Account, err = t.Accounts.Place(ctx, holder); err != nil {
			return Login{}, fmt.Errorf("give the token %s an account on NATS: %w", holder.Name, err)
		}
	}
	if holder.Expires != nil {
		login.Expires = holder.Expires.Time
	}
	// The subjects are left out, so that replicas of two releases do not end each other's logins.
	login.Version = Digest(fmt.Sprintln(holder.SHA256, holder.Role, holder.Tenant, login.Account, login.Expires.Unix()))[:32]
	return login, nil
}

// Ended also notes the use of the tokens that go on.
func (t Tokens) Ended(ctx context.Context, open []Connection) (ended []Connection, failure error) {
	stored, err := t.Keyring.Stored(ctx)
	if err != nil {
		return nil, err
	}
	byName := map[contract.Sender][]Connection{}
	for _, connection := range open {
		if name, _, isToken := ParseUser(connection.User); isToken {
			byName[name] = append(byName[name], connection)
		}
	}
	for name, connections := range byName {
		spec, exists := stored.Items[name]
		holder := Holder{Name: name, TokenSpec: spec}
		var login Login
		if exists && spec.CheckExpiry(time.Now()) == nil {
			if login, err = t.loginOf(ctx, holder); err != nil && !IsRefusal(err) {
				failure = errors.Join(failure, err)
				continue
			}
		}
		for _, connection := range connections {
			if connection.Version == login.Version {
				t.Keyring.noteUse(ctx, holder, connection.LastActive)
			} else {
				ended = append(ended, connection)
			}
		}
	}
	return ended, failure
}

// Watch implements Authority. Reading fails while the stream is not made yet.
func (t Tokens) Watch(ctx context.Context, changed func()) {
	for ctx.Err() == nil {
		_ = t.Keyring.bus.Follow(ctx, bus.Reader{Stream: bus.Desired, Subjects: []string{wire.TokensSubject}, HeadersOnly: true, Handle: func(bus.Message) error {
			changed()
			return nil
		}})
		_ = clock.Sleep(ctx, time.Second)
	}
}
