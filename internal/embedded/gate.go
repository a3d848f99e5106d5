package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/tokens"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// gate lets the holders of tokens in, each with its role, and puts them out when their token ends.
type gate struct {
	nats *server.Server
	root string
	log  *slog.Logger
	// ctx ends with the server.
	ctx context.Context

	// mu is held from the check of a secret until its client is among the guests, so no revocation falls in between.
	mu       sync.Mutex
	conn     *nats.Conn
	bus      *bus.Bus
	ring     *tokens.Ring
	guests   map[uint64]tokens.Holder
	watching bool
	watch    sync.WaitGroup
}

// open must come after the server has started, with mu held.
func (g *gate) open() (err error) {
	err = errors.Join(
		g.nats.GlobalAccount().AddServiceExport(tokens.ExportedEvents, nil),
		g.nats.GlobalAccount().AddServiceExportWithResponse(tokens.ExportedQuestions, server.Streamed, nil),
		g.nats.GlobalAccount().AddStreamExport(wire.AllNotices, nil),
	)
	if err != nil {
		return err
	}
	if g.conn, err = connect.DialInProcess(g.nats, g.root); err != nil {
		return err
	}
	if g.bus, err = bus.New(g.conn, "nats"); err == nil {
		g.ring = tokens.NewRing(g.bus, "")
	}
	return err
}

// Check implements server.Authentication.
func (g *gate) Check(client server.ClientAuthentication) bool {
	secret := client.GetOpts().Token
	if secret == "" {
		secret = client.GetOpts().Password
	}
	if tokens.Equal(secret, g.root) {
		client.RegisterUser(&server.User{Username: connect.RootUser, Account: g.nats.GlobalAccount()})
		return true
	}
	err := g.admit(client, secret)
	if err != nil && !errors.Is(err, tokens.ErrUnknown) {
		g.log.Warn("cannot check a token", "error", err)
	}
	return err == nil
}

func (g *gate) admit(client server.ClientAuthentication, secret string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ring == nil || g.ctx.Err() != nil {
		return errors.New("the server is starting or stopping")
	}
	holder, err := g.ring.Identify(g.ctx, secret)
	if err != nil {
		return err
	}
	user := &server.User{Username: connect.TokenPrefix + string(holder.Name), Account: g.nats.GlobalAccount()}
	if holder.Role != api.RoleAdmin {
		cell := tokens.CellOf(holder.Name, holder.Role)
		if user.Account, err = g.account(cell); err != nil {
			return fmt.Errorf("make the account %s: %w", cell.Account, err)
		}
		user.Permissions = &server.Permissions{
			Publish: &server.SubjectPermission{Allow: cell.Publishable()}, Subscribe: &server.SubjectPermission{Allow: cell.Subscribable()},
		}
	}
	client.RegisterUser(user)
	for id := range g.guests {
		if g.nats.GetClient(id) == nil {
			delete(g.guests, id)
		}
	}
	g.guests[client.GetID()] = holder
	// Only now is it sure that the stream exists.
	if !g.watching {
		g.watching = true
		g.watch.Go(g.followTokens)
	}
	return nil
}

func (g *gate) account(cell tokens.Cell) (_ *server.Account, err error) {
	account, isNew := g.nats.LookupOrRegisterAccount(cell.Account)
	if !isNew {
		return account, nil
	}
	for _, door := range cell.Doors {
		err = errors.Join(err, account.AddServiceImport(g.nats.GlobalAccount(), door.Local, door.Remote))
	}
	for _, subject := range cell.Heard {
		err = errors.Join(err, account.AddStreamImport(g.nats.GlobalAccount(), subject, ""))
	}
	return account, err
}

func (g *gate) followTokens() {
	_ = g.bus.Follow(g.ctx, bus.Reader{Stream: bus.Desired, Subjects: []string{wire.TokensSubject}, Handle: func(bus.Message) error {
		g.mu.Lock()
		defer g.mu.Unlock()
		// The message may be older than a login. If the store cannot be read, all must log in again.
		stored, err := g.ring.Stored(g.ctx)
		g.expel(func(holder tokens.Holder) bool {
			now := stored.Items[holder.Name]
			return err != nil || now.SHA256 != holder.SHA256 || now.Role != holder.Role
		})
		return nil
	}})
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watching = false
	g.expel(func(tokens.Holder) bool { return true })
}

func (g *gate) expel(ended func(tokens.Holder) bool) {
	for id, holder := range g.guests {
		if ended(holder) {
			_ = g.nats.DisconnectClientByID(id) // It fails only for a client that has left.
			delete(g.guests, id)
		}
	}
}

// close must come after ctx has ended.
func (g *gate) close() {
	g.mu.Lock()
	conn := g.conn
	g.mu.Unlock()
	g.watch.Wait()
	if conn != nil {
		conn.Close()
	}
}
