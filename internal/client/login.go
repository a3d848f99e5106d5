package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// login is who a client is on NATS. The zero value is the root.
type login struct {
	name contract.Sender
	// confined is the role of a token that has an account of its own.
	confined api.Role
}

// Dial connects through the gateway if the options name one, and else to NATS. The caller closes the client.
func Dial(o connect.Options) (*Client, error) {
	if o.Server != "" {
		return dialGateway(o)
	}
	c, err := dialNATS(o)
	if err != nil || c.login.confined != "" {
		return c, err
	}
	if err := store.Usable(context.Background(), c.bus); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// dialGateway falls back on the session that `tender login` has stored.
func dialGateway(o connect.Options) (*Client, error) {
	r, err := newRemote(o)
	if err != nil {
		return nil, err
	}
	if home, homeless := connect.FindHome(o.Home); r.token == "" && homeless == nil {
		if r.token, err = home.Session(o.Server); err != nil {
			return nil, fmt.Errorf("read the session: %w", err)
		}
	}
	if r.token == "" {
		return nil, errors.New("--server needs a token: give --token or TENDER_TOKEN, or sign in with `tender login`")
	}
	return &Client{remote: r}, nil
}

func dialNATS(o connect.Options) (*Client, error) {
	o.Token = cmp.Or(strings.TrimSpace(o.Bearer), o.Token)
	if o.URL != "" {
		o.TLSCA = cmp.Or(o.TLSCA, o.CA)
	}
	conn, err := connect.Dial(o)
	if err != nil {
		return nil, err
	}
	c, err := New(conn)
	isRoot := conn.Opts.User == connect.RootUser && o.Bearer == ""
	if err == nil && !isRoot {
		c.login, err = askLogin(conn)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

// Close ends a client that Dial has made.
func (c *Client) Close() {
	if c.remote != nil {
		c.remote.http.CloseIdleConnections()
	} else {
		c.bus.Conn().Close()
	}
}

func askLogin(conn *nats.Conn) (login, error) {
	who, err := connect.WhoAmI(conn)
	if err != nil && strings.HasPrefix(conn.Opts.User, connect.TokenPrefix) {
		return login{}, fmt.Errorf("ask NATS what the token may do: %w", err)
	}
	name, role, isToken := auth.ParseUser(who.User)
	switch {
	case !isToken:
		return login{}, nil // An operator's own user may have no right to ask, and is taken for an admin.
	case role == "":
		return login{}, errors.New("NATS has this token in its configuration, where Tender's auth callout should be; see docs/security.md for the upgrade")
	case role == api.RoleAdmin:
		return login{name: name}, nil
	}
	return login{name: name, confined: role}, nil
}

// submitConfined asks the status service for the verdict, since a publisher's account cannot subscribe to verdicts.
func (c *Client) submitConfined(ctx context.Context, e *event.Event) (contract.Verdict, error) {
	switch {
	case c.login.confined.OnlyReads():
		return contract.Verdict{}, deniedError(fmt.Sprintf("a %s's token cannot send events", c.login.confined))
	case len(e.Data()) > limits.ConfinedChangeBytes:
		return contract.Verdict{}, fmt.Errorf("the change has %d bytes, and a %s may send %d over NATS; send it to the gateway, with --server", len(e.Data()), c.login.confined, limits.ConfinedChangeBytes)
	}
	if err := store.InboxOf(c.bus).Forward(ctx, "", e); err != nil {
		return contract.Verdict{}, notStored(err)
	}
	query := contract.ReceiptQuery{Source: e.Source(), ID: e.ID(), Patience: contract.Patience{Until: contract.StageVerdict, Wait: 5}}
	for {
		receipt, err := Ask(ctx, c, contract.AskReceipt, query)
		switch {
		case receipt.Verdict != nil:
			return *receipt.Verdict, nil
		case ctx.Err() != nil:
			return contract.Verdict{}, errQueued
		case err != nil && !errors.Is(err, bus.ErrBehind):
			return contract.Verdict{}, fmt.Errorf("the change is queued, but its verdict is unknown: %w", err)
		}
	}
}

// DialStore connects an admin to the streams themselves, whatever state they are in. The caller closes the connection.
func DialStore(o connect.Options) (*nats.Conn, error) {
	if o.Server != "" {
		return nil, errors.New("the gateway gives no access to the store; run this with --home or --nats")
	}
	c, err := dialNATS(o)
	if err != nil {
		return nil, err
	}
	if role := c.login.confined; role != "" {
		c.Close()
		return nil, deniedError(fmt.Sprintf("the token is a %s's, and only an admin may back up or restore", role))
	}
	return c.bus.Conn(), nil
}
