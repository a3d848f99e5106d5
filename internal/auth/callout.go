package auth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Callout is how the embedded NATS server checks a login. It admits the holder of a token with the token's role, and
// disconnects the holder when the token is revoked.
type Callout struct {
	root string
	log  *slog.Logger
	nats *server.Server
	bus  *bus.Bus
	ring *Keyring
	// ctx ends at Close.
	ctx  context.Context
	stop context.CancelFunc

	// mu is held from the check of a secret until its client is in clients, so that no revocation falls in between.
	mu       sync.Mutex
	clients  map[uint64]Holder
	watching bool
	watch    sync.WaitGroup
}

// NewCallout returns a callout for server.Options.CustomClientAuthentication. The root token is an admin's.
func NewCallout(root string, log *slog.Logger) *Callout {
	ctx, stop := context.WithCancel(context.Background())
	return &Callout{root: root, log: log, ctx: ctx, stop: stop, clients: map[uint64]Holder{}}
}

// Open must be called once the server has started, and before it opens its port. It returns a bus with the root
// token's rights, which lasts until Close.
func (c *Callout) Open(nats *server.Server) (*bus.Bus, error) {
	home := nats.GlobalAccount()
	err := errors.Join(
		home.AddServiceExport(ExportedEvents, nil),
		home.AddServiceExportWithResponse(ExportedQuestions, server.Streamed, nil),
		home.AddStreamExport(wire.AllNotices, nil),
	)
	if err != nil {
		return nil, err
	}
	c.nats = nats
	conn, err := connect.DialInProcess(nats, c.root)
	if err != nil {
		return nil, err
	}
	if c.bus, err = bus.New(conn, "nats"); err != nil {
		conn.Close()
		return nil, err
	}
	c.ring = NewKeyring(c.bus, "")
	return c.bus, nil
}

// Check implements server.Authentication.
func (c *Callout) Check(client server.ClientAuthentication) bool {
	secret := client.GetOpts().Token
	if secret == "" {
		secret = client.GetOpts().Password
	}
	if Equal(secret, c.root) {
		client.RegisterUser(&server.User{Username: connect.RootUser, Account: c.nats.GlobalAccount()})
		return true
	}
	err := c.admit(client, secret)
	if err != nil && !IsRefusal(err) {
		c.log.Warn("cannot check a token", "error", err)
	}
	return err == nil
}

func (c *Callout) admit(client server.ClientAuthentication, secret string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return errors.New("the server is stopping")
	}
	holder, err := c.ring.Identify(c.ctx, secret)
	if err != nil {
		return err
	}
	user := &server.User{Username: connect.TokenPrefix + string(holder.Name), Account: c.nats.GlobalAccount()}
	if holder.Role != api.RoleAdmin {
		wanted := AccountOf(holder.Name, holder.Role)
		if user.Account, err = c.account(wanted); err != nil {
			return fmt.Errorf("make the account %s: %w", wanted.Name, err)
		}
		user.Permissions = &server.Permissions{
			Publish: &server.SubjectPermission{Allow: wanted.Publishable()}, Subscribe: &server.SubjectPermission{Allow: wanted.Subscribable()},
		}
	}
	if holder.Expires != nil {
		user.ConnectionDeadline = holder.Expires.Time
	}
	client.RegisterUser(user)
	for id := range c.clients {
		if c.nats.GetClient(id) == nil {
			delete(c.clients, id)
		}
	}
	c.clients[client.GetID()] = holder
	// The watch starts only now, since a stored token shows that the stream exists.
	if !c.watching {
		c.watching = true
		c.watch.Go(c.followTokens)
	}
	return nil
}

// account returns the NATS account, and makes it at its first login.
func (c *Callout) account(wanted Account) (_ *server.Account, err error) {
	account, isNew := c.nats.LookupOrRegisterAccount(wanted.Name)
	if !isNew {
		return account, nil
	}
	for _, service := range wanted.Services {
		err = errors.Join(err, account.AddServiceImport(c.nats.GlobalAccount(), service.Local, service.Remote))
	}
	for _, subject := range wanted.Streams {
		err = errors.Join(err, account.AddStreamImport(c.nats.GlobalAccount(), subject, ""))
	}
	return account, err
}

// followTokens disconnects the clients whose tokens are revoked or changed.
func (c *Callout) followTokens() {
	_ = c.bus.Follow(c.ctx, bus.Reader{Stream: bus.Desired, Subjects: []string{wire.TokensSubject}, Handle: func(bus.Message) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		// The message may be older than a login. If the store cannot be read, all must log in again.
		stored, err := c.ring.Stored(c.ctx)
		c.disconnect(func(holder Holder) bool {
			now := stored.Items[holder.Name]
			return err != nil || now.SHA256 != holder.SHA256 || now.Role != holder.Role || !now.Expires.Equal(holder.Expires)
		})
		return nil
	}})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watching = false
	c.disconnect(func(Holder) bool { return true })
}

func (c *Callout) disconnect(ended func(Holder) bool) {
	for id, holder := range c.clients {
		if ended(holder) {
			_ = c.nats.DisconnectClientByID(id) // It fails only for a client that has left.
			delete(c.clients, id)
		}
	}
}

// Close stops admitting tokens, and disconnects their holders.
func (c *Callout) Close() {
	// Under the lock, no login is about to start the watch.
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.watch.Wait()
	if c.bus != nil {
		c.bus.Conn().Close()
	}
}
