package store_test

import (
	"context"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/store"
)

func startServer(t *testing.T, options *server.Options) *nats.Conn {
	t.Helper()
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	s, err := server.NewServer(options)
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server is not ready")
	}
	conn, err := nats.Connect(s.ClientURL())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// firstLine keeps what is logged, and then ends the wait.
type firstLine struct {
	text string
	stop context.CancelFunc
}

func (l *firstLine) Write(line []byte) (int, error) {
	l.text = string(line)
	l.stop()
	return len(line), nil
}

func TestAWaitForJetStreamIsLogged(t *testing.T) {
	conn := startServer(t, &server.Options{Cluster: server.ClusterOpts{Name: "site", Host: "127.0.0.1", Port: server.RANDOM_PORT}})
	b, err := bus.New(conn, "test")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	logged := &firstLine{stop: stop}
	err = store.AwaitStreams(ctx, b, slog.New(slog.NewTextHandler(logged, nil)))
	if err == nil || !strings.Contains(logged.text, "waiting for JetStream") || !strings.Contains(logged.text, "TENDER_DESIRED") {
		t.Errorf("got %v and the log %q", err, logged.text)
	}
}

func TestALoneServerWithAClustersNameIsNoCluster(t *testing.T) {
	hub := &server.Options{LeafNode: server.LeafNodeOpts{Host: "127.0.0.1", Port: server.RANDOM_PORT}}
	startServer(t, hub)
	remote, err := url.Parse("nats://" + net.JoinHostPort("127.0.0.1", strconv.Itoa(hub.LeafNode.Port)))
	if err != nil {
		t.Fatal(err)
	}
	for _, clusterName := range []string{"", "site"} {
		conn := startServer(t, &server.Options{
			ServerName: "edge" + clusterName, JetStream: true, StoreDir: t.TempDir(), Cluster: server.ClusterOpts{Name: clusterName},
			LeafNode: server.LeafNodeOpts{Remotes: []*server.RemoteLeafOpts{{URLs: []*url.URL{remote}}}},
		})
		for _, start := range []string{"first", "second"} {
			b, err := store.Open(t.Context(), conn, "test")
			if err != nil || b.Clustered() {
				t.Errorf("cluster name %q, %s start: taken for a cluster, or failed: %v", clusterName, start, err)
			}
		}
	}
}
