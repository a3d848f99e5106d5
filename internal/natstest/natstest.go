// Package natstest gives a test a plain NATS server of its own, with JetStream and no tokens.
package natstest

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/connect"
)

// Server runs in the test's process, and opens no port.
type Server struct {
	dir     string
	running atomic.Pointer[server.Server]
	closing sync.Mutex
}

// Start runs a server with an empty store until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{dir: t.TempDir()}
	t.Cleanup(s.Close)
	s.Restart(t)
	return s
}

// Restart starts a closed server again on the same store. Its clients reconnect.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	started, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: s.dir})
	if err != nil {
		t.Fatal(err)
	}
	started.Start()
	s.running.Store(started)
	if !started.ReadyForConnections(time.Minute) {
		t.Fatal("NATS does not start")
	}
}

// Close stops the server. A second call waits for the first.
func (s *Server) Close() {
	s.closing.Lock()
	defer s.closing.Unlock()
	if running := s.running.Swap(nil); running != nil {
		running.Shutdown()
		running.WaitForShutdown()
	}
}

// InProcessConn implements nats.InProcessConnProvider.
func (s *Server) InProcessConn() (net.Conn, error) {
	running := s.running.Load()
	if running == nil {
		return nil, nats.ErrNoServers
	}
	return running.InProcessConn()
}

// Connect opens a connection, with the product's settings, until the test ends.
func Connect(t testing.TB, s *Server) *nats.Conn {
	t.Helper()
	conn, err := connect.DialInProcess(s, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}
