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
	// ctx ends at Close.
	ctx  context.Context
	stop context.CancelFunc

	// mu is held from the check of a secret until its client is in clients, so that no revocation falls in between.
	mu       sync.Mutex
	nats     *server.Server
	bus      *bus.Bus
	ring     *Keyring
	clients  map[uint64]Holder
	watching bool
	watch    sync.WaitGroup
}

// NewCallout returns a callout for server.Options.CustomClientAuthentication. The root token is an admin's.
func NewCallout(root string, log *slog.Logger) *Callout {
	ctx, stop := context.WithCancel(context.Background())
	return &Callout{root: root, log: log, ctx: ctx, stop: stop, clients: map[uint64]Holder{}}
}

// Open calls start, which starts the server, and then admits tokens. A client that logs in meanwhile waits, and is not
// told that its token is bad. Open returns a bus with the root token's rights, which lasts until Close.
func (c *Callout) Open(nats *server.Server, start func() error) (*bus.Bus, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nats = nats
	if err := start(); err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	if err := c.connect(); err != nil {
		return nil, fmt.Errorf("open NATS to tokens: %w", err)
	}
	return c.bus, nil
}

func (c *Callout) connect() (err error) {
	err = errors.Join(
		c.nats.GlobalAccount().AddServiceExport(ExportedEvents, nil),
		c.nats.GlobalAccount().AddServiceExportWithResponse(ExportedQuestions, server.Streamed, nil),
		c.nats.GlobalAccount().AddStreamExport(wire.AllNotices, nil),
	)
	if err != nil {
		return err
	}
	conn, err := connect.DialInProcess(c.nats, c.root)
	if err != nil {
		return err
	}
	if c.bus, err = bus.New(conn, "nats"); err != nil {
		conn.Close()
		return err
	}
	c.ring = NewKeyring(c.bus, "")
	return nil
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
	if err != nil && !errors.Is(err, ErrUnknown) {
		c.log.Warn("cannot check a token", "error", err)
	}
	return err == nil
}

func (c *Callout) admit(client server.ClientAuthentication, secret string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ring == nil || c.ctx.Err() != nil {
		return errors.New("the server is starting or stopping")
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
	client.RegisterUser(user)
	for id := range c.clients {
		if c.nats.GetClient(id) == nil {
			delete(c.clients, id)
		}
	}
	c.clients[client.GetID()] = holder
	// Only now is it sure that the stream exists.
	if !c.watching {
		c.watching = true
		c.watch.Go(c.followTokens)
	}
	return nil
}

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

func (c *Callout) followTokens() {
	_ = c.bus.Follow(c.ctx, bus.Reader{Stream: bus.Desired, Subjects: []string{wire.TokensSubject}, Handle: func(bus.Message) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		// The message may be older than a login. If the store cannot be read, all must log in again.
		stored, err := c.ring.Stored(c.ctx)
		c.disconnect(func(holder Holder) bool {
			now := stored.Items[holder.Name]
			return err != nil || now.SHA256 != holder.SHA256 || now.Role != holder.Role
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
	c.stop()
	c.mu.Lock()
	b := c.bus
	c.mu.Unlock()
	c.watch.Wait()
	if b != nil {
		b.Conn().Close()
	}
}
