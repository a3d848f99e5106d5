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

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/limits"
)

// startTimeout covers only the opening of the port: the store has been read by then.
const startTimeout = time.Minute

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
}

// Server is a running NATS server that owns its home.
type Server struct {
	nats    *server.Server
	callout *auth.Callout
	warden  *warden
	rounds  sync.WaitGroup
	stop    context.CancelFunc
	lock    *flock.Flock
	home    connect.Home
	token   string
	url     string
	closed  sync.Once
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
	s := &Server{home: config.Home, lock: flock.New(config.Home.Path("lock"))}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", s.home, err)
	} else if !locked {
		return nil, fmt.Errorf("another `tender up` is running in %s: stop it, or name another folder with --home", s.home)
	}
	if err := s.serve(host, port, config); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) serve(host string, port int, config Config) (err error) {
	if config.free == nil {
		config.free = freeSpace
	}
	if err := checkRoomToStart(s.home, storeSpace(s.home, config.free)); err != nil {
		return err
	}
	if s.token, err = s.home.EnsureToken(config.Token); err != nil {
		return fmt.Errorf("make the admin token: %w", err)
	}
	// The server reports a port that is taken only after it has read its store, and only as text.
	if err := checkPort(host, port); err != nil {
		return err
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	key, err := storeKey(s.home, config.StoreKey)
	if err != nil {
		return err
	}
	logger := newLogger(config.Log)
	stored, err := inspect(s.home, key, logger.log)
	if err != nil {
		return err
	}
	s.callout = auth.NewCallout(s.token, logger.log)
	s.nats, err = server.NewServer(&server.Options{
		ServerName: "tender", Host: host, Port: port, CustomClientAuthentication: s.callout, NoSigs: true,
		JetStream: true, StoreDir: s.home.Path("store"), SyncAlways: true, DisableJetStreamBanner: true,
		JetStreamKey: key, JetStreamCipher: server.AES, TLSConfig: pinning(config.TLS, s.home),
		// The default is a share of what is free at the start, and would outlast a full disk.
		JetStreamMaxStore: math.MaxInt64 / 2,
		// Each command is a client, and nothing reads the list of those that have left.
		MaxClosedClients: 1,
		// A loaded machine must not make a good token look like none.
		AuthTimeout: 10, TLSTimeout: 10,
	})
	if err != nil {
		return fmt.Errorf("set up NATS: %w", err)
	}
	s.nats.SetLogger(logger, false, false)
	b, err := s.callout.Open(s.nats, func() error {
		s.nats.Start()
		if err := logger.fatal(); err != nil {
			return err
		}
		if !s.nats.ReadyForConnections(startTimeout) {
			return fmt.Errorf("it takes no connections after %s", startTimeout)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := s.startWarden(b, config, logger, stored); err != nil {
		return err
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

func (s *Server) startWarden(b *bus.Bus, config Config, logger *logger, stored extents) error {
	opened, err := extentsOf(s.nats)
	if err != nil {
		return err
	}
	if err := checkOpened(s.home, stored, opened); err != nil {
		return err
	}
	door, err := newDoor(s.nats.GlobalAccount(), b.Conn())
	if err != nil {
		return fmt.Errorf("listen for refused events: %w", err)
	}
	s.warden = &warden{
		nats: s.nats, bus: b, home: s.home, door: door, logger: logger, free: config.free,
		mostQueued: cmp.Or(config.mostQueued, limits.QueuedEventsOfToken), restart: make(chan struct{}), seen: opened,
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.warden.round(ctx)
	s.rounds.Go(func() { s.warden.run(ctx) })
	return nil
}

// NeedsRestart is closed when a write has failed and the disk takes writes again. NATS does not until it is started
// anew, and its readers may have seen what was never stored, so they must start anew too.
func (s *Server) NeedsRestart() <-chan struct{} { return s.warden.restart }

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
		if s.warden != nil {
			s.stop()
			s.rounds.Wait()
		}
		if s.callout != nil {
			s.callout.Close()
		}
		if s.nats != nil {
			written, err := extentsOf(s.nats)
			s.nats.Shutdown()
			s.nats.WaitForShutdown()
			if err == nil && s.warden != nil {
				s.warden.note(written)
			}
		}
		_ = s.lock.Unlock() // The lock ends with the process at the latest.
	})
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
