// Package embedded runs a NATS server with JetStream inside the process.
package embedded

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/limits"
)

// inspectionTimeout is far more than the check of a large store takes on a slow disk.
const inspectionTimeout = 30 * time.Minute

// Config says where the server keeps its data and where it listens.
type Config struct {
	Home connect.Home
	// Listen is host:port. Port 0 picks a free one, and an empty Listen a free one on loopback.
	Listen string
	// Token, if set, replaces the home's admin token.
	Token string
	// StoreKey, if set, encrypts the store in place of the home's key.
	StoreKey string
	// TLS, if set, is required of every client. Its certificate comes from GetCertificate.
	TLS *tls.Config
	Log *slog.Logger

	// Tests set these in place of the disk's free space and limits.QueuedEventsOfToken.
	free       func(dir string) uint64
	mostQueued uint64
	// afterStep is where tests stop a rotation.
	afterStep func(name string)
}

func (c Config) withDefaults() Config {
	if c.free == nil {
		c.free = freeSpace
	}
	if c.afterStep == nil {
		c.afterStep = func(string) {}
	}
	return c
}

// Server is a running NATS server that owns its home.
type Server struct {
	nats        *server.Server
	bus         *bus.Bus // It has the root token's rights.
	logins      *logins
	monitor     *monitor
	monitoring  sync.WaitGroup
	stopMonitor context.CancelFunc
	lock        *flock.Flock
	home        connect.Home
	token       string
	url         string
	closed      sync.Once
}

// Start returns once the server takes connections and its home says where.
func Start(config Config) (*Server, error) {
	host, port, err := splitAddress(config.Listen)
	if err != nil {
		return nil, err
	}
	if err := config.Home.Create(); err != nil {
		return nil, err
	}
	s, err := lock(config.Home)
	if err != nil {
		return nil, err
	}
	if err := s.serve(host, port, config.withDefaults()); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// lock returns a server that owns its home and runs nothing yet.
func lock(home connect.Home) (*Server, error) {
	s := &Server{home: home, lock: flock.New(home.Path("lock"))}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", home, err)
	} else if !locked {
		return nil, fmt.Errorf("another `tender up` is running in %s: stop it, or name another folder with --home", home)
	}
	return s, nil
}

func storeOptions(dir, key string) server.Options {
	return server.Options{
		ServerName: "tender", NoSigs: true,
		JetStream: true, StoreDir: dir, SyncAlways: true, DisableJetStreamBanner: true,
		JetStreamKey: key, JetStreamCipher: server.AES,
		// The port opens only once the store is checked, so that no worker reads a damaged one.
		DontListen: true,
		// The default is a share of what is free at the start, and would outlast a full disk.
		JetStreamMaxStore: math.MaxInt64 / 2,
		// Each command is a client, and nothing reads the list of those that have left.
		MaxClosedClients: 1,
		// The default is too short for a loaded machine.
		TLSTimeout: 10,
	}
}

// openStore starts NATS with no port, and returns the store's key. listen, if set, gives the options for a later port.
func (s *Server) openStore(config Config, logger *logger, listen func(*server.Options)) (key string, err error) {
	// This comes first, since it frees the room of a rotation's copy.
	if err := settleRotation(s.home); err != nil {
		return "", fmt.Errorf("finish with a rotation of the store's key: %w", err)
	}
	if err := checkRoomToStart(s.home, storeSpace(s.home, config.free)); err != nil {
		return "", err
	}
	if s.token, err = s.home.EnsureToken(config.Token); err != nil {
		return "", fmt.Errorf("make the admin token: %w", err)
	}
	if key, err = storeKey(s.home, config.StoreKey); err != nil {
		return "", err
	}
	options := storeOptions(s.home.Path("store"), key)
	if listen != nil {
		listen(&options)
	}
	err = s.open(options, logger)
	if errors.Is(err, errNotOpened) {
		// A kill can leave a new, empty block without its key. NATS then makes the key, but opens the stream only next time.
		s.shutDown()
		err = s.open(options, logger)
	}
	return key, err
}

func (s *Server) serve(host string, port int, config Config) error {
	// The server reports a port that is taken only after it has read its store, and only as text.
	if err := checkPort(host, port); err != nil {
		return err
	}
	logger := newLogger(config.Log)
	_, err := s.openStore(config, logger, func(options *server.Options) {
		options.Host, options.Port, options.TLSConfig = host, cmp.Or(port, server.RANDOM_PORT), pinning(config.TLS, s.home)
	})
	if err != nil {
		return err
	}
	if err := s.startMonitor(s.bus, config, logger); err != nil {
		return err
	}
	if err := s.logins.answer(s.nats, s.bus, logger.log); err != nil {
		return fmt.Errorf("open NATS to tokens: %w", err)
	}
	s.nats.AcceptLoop(make(chan struct{}))
	if err := logger.fatal(); err != nil {
		return fmt.Errorf("start NATS: %w", err)
	}
	s.url = "nats://" + connect.Reachable(s.nats.Addr())
	if config.TLS != nil {
		s.url = "tls://" + connect.Reachable(s.nats.Addr())
	}
	if err := s.home.SetURL(s.url); err != nil {
		return fmt.Errorf("record the address: %w", err)
	}
	return nil
}

// open starts NATS on the store, and checks the store.
func (s *Server) open(options server.Options, logger *logger) error {
	inspection := newInspection(s.home, logger.log)
	defer inspection.close()
	err := inspection.begin(logger.log)
	if err != nil {
		return err
	}
	s.logins = newLogins(s.token)
	s.logins.configure(&options)
	if s.nats, err = server.NewServer(&options); err != nil {
		return fmt.Errorf("set up NATS: %w", err)
	}
	s.nats.SetLogger(logger, false, false)
	s.nats.Start()
	if err := logger.fatal(); err != nil {
		return fmt.Errorf("start NATS: %w", err)
	}
	if err := checkKey(s.home, s.nats); err != nil {
		return err
	}
	conn, err := s.Connect()
	if err != nil {
		return err
	}
	if s.bus, err = bus.New(conn, "nats"); err != nil {
		conn.Close()
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), inspectionTimeout)
	defer cancel()
	return inspection.finish(ctx, s.bus)
}

func (s *Server) startMonitor(b *bus.Bus, config Config, logger *logger) error {
	opened, err := currentCheckpoint(s.nats)
	if err != nil {
		return err
	}
	gate, err := newGate(s.nats.GlobalAccount(), b)
	if err != nil {
		return fmt.Errorf("listen for refused events: %w", err)
	}
	s.monitor = &monitor{
		nats: s.nats, bus: b, home: s.home, gate: gate, logger: logger, free: config.free,
		mostQueued: cmp.Or(config.mostQueued, limits.QueuedEventsOfToken), restart: make(chan struct{}), seen: opened,
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stopMonitor = stop
	s.monitor.check(ctx)
	s.monitoring.Go(func() { s.monitor.run(ctx) })
	return nil
}

// NeedsRestart is closed when a write has failed and the disk takes writes again. NATS takes no writes until it is
// started again. Its readers may have seen what was never stored, so they must start again too.
func (s *Server) NeedsRestart() <-chan struct{} { return s.monitor.restart }

// URL is where clients on this host connect.
func (s *Server) URL() string { return s.url }

// Home is the folder that the server owns.
func (s *Server) Home() connect.Home { return s.home }

// Connect opens a connection that needs no socket. The caller closes it.
func (s *Server) Connect() (*nats.Conn, error) { return connect.DialInProcess(s.nats, s.token) }

// Close stops the server and frees its home. A second call does nothing.
func (s *Server) Close() {
	s.closed.Do(func() {
		s.home.ForgetURL()
		if s.monitor == nil {
			s.shutDown()
		} else {
			s.stopCleanly()
		}
		_ = s.lock.Unlock() // The lock ends with the process at the latest.
	})
}

// stopCleanly shuts a server down that has passed its inspection, and records for the next start what it has written.
func (s *Server) stopCleanly() {
	s.stopMonitor()
	s.monitoring.Wait()
	written, err := currentCheckpoint(s.nats)
	s.shutDown()
	if err != nil || !s.monitor.save(written) {
		return
	}
	if sum, err := fingerprint(s.home); err == nil {
		_ = writeSynced(s.home.Path(cleanStopFile), []byte(sum)) // Without it, the next start is checked as after a crash.
	}
}

func (s *Server) shutDown() {
	if s.logins != nil {
		s.logins.close()
	}
	if s.bus != nil {
		s.bus.Conn().Close()
	}
	if s.nats != nil {
		s.nats.Shutdown()
		s.nats.WaitForShutdown()
	}
}

func splitAddress(address string) (host string, port int, err error) {
	if address == "" {
		return "127.0.0.1", 0, nil
	}
	host, digits, splitErr := net.SplitHostPort(address)
	number, parseErr := strconv.ParseUint(digits, 10, 16)
	if splitErr != nil || parseErr != nil {
		return "", 0, fmt.Errorf("NATS cannot listen on %q: write host:port, such as 127.0.0.1:4222", address)
	}
	return host, int(number), nil
}

func checkPort(host string, port int) error {
	address := net.JoinHostPort(host, strconv.Itoa(port))
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("NATS cannot listen on %s: the port is in use; name another with --nats-listen", address)
	case err != nil:
		return fmt.Errorf("NATS cannot listen on %s: %w", address, err)
	}
	return listener.Close()
}
