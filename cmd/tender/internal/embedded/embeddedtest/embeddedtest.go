// Package embeddedtest gives a test a real NATS server of its own.
package embeddedtest

import (
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/internal/connect"
)

// Start runs a server with an empty store, on a free loopback port, until the test ends.
func Start(t testing.TB) *embedded.Server {
	t.Helper()
	server, err := embedded.Start(embedded.Config{Home: connect.Home(t.TempDir())})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// Connect opens a connection until the test ends.
func Connect(t testing.TB, server *embedded.Server) *nats.Conn {
	t.Helper()
	conn, err := server.Connect()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}
