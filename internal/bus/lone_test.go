package bus_test

import (
	"net"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
)

func TestALoneServerWithAClustersNameIsNoCluster(t *testing.T) {
	start := func(options *server.Options) *server.Server {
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
		return s
	}
	hub := &server.Options{LeafNode: server.LeafNodeOpts{Host: "127.0.0.1", Port: server.RANDOM_PORT}}
	start(hub)
	remote, err := url.Parse("nats://" + net.JoinHostPort("127.0.0.1", strconv.Itoa(hub.LeafNode.Port)))
	if err != nil {
		t.Fatal(err)
	}
	for _, clusterName := range []string{"", "site"} {
		lone := start(&server.Options{
			ServerName: "edge" + clusterName, JetStream: true, StoreDir: t.TempDir(), Cluster: server.ClusterOpts{Name: clusterName},
			LeafNode: server.LeafNodeOpts{Remotes: []*server.RemoteLeafOpts{{URLs: []*url.URL{remote}}}},
		})
		conn, err := nats.Connect(lone.ClientURL())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Close)
		for _, start := range []string{"first", "second"} {
			b, err := bus.Open(t.Context(), conn, "test")
			if err != nil || b.Clustered() {
				t.Errorf("cluster name %q, %s start: taken for a cluster, or failed: %v", clusterName, start, err)
			}
		}
	}
}
