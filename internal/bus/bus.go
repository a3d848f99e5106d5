// Package bus moves Tender's messages over NATS JetStream: it publishes, reads, asks and answers. What the streams hold,
// and the rules for that, are in package store.
package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

// Bus is one service's use of a NATS connection.
type Bus struct {
	// Log gets a warning when a reader is stuck. A service sets it before it uses the bus.
	Log *slog.Logger

	conn   *nats.Conn
	js     jetstream.JetStream
	source string
	// streams holds a jetstream.Stream for each Stream that has been looked up.
	streams   sync.Map
	clustered atomic.Bool
	// proven says that JetStream itself has shown whether it is clustered.
	proven atomic.Bool
	// batches limits how many batches are under way.
	batches *semaphore.Weighted
}

// New returns a bus whose messages name the service as their source.
func New(conn *nats.Conn, service string) (*Bus, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	b := &Bus{Log: slog.New(slog.DiscardHandler), conn: conn, js: js, source: "/tender/" + service, batches: semaphore.NewWeighted(openBatches)}
	b.Clustered() // Only a connected client can tell, and the first failure may come before the first question.
	return b, nil
}

// Conn is the connection underneath.
func (b *Bus) Conn() *nats.Conn { return b.conn }

// JetStream is the JetStream client underneath.
func (b *Bus) JetStream() jetstream.JetStream { return b.js }

// WhileConnected returns a context that also ends when the connection breaks. An answer that was due then never comes.
func (b *Bus) WhileConnected(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	broken := b.conn.StatusChanged(nats.RECONNECTING, nats.CLOSED)
	go func() {
		defer b.conn.RemoveStatusListener(broken)
		select {
		case <-broken:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// CheckConnected is the part of readiness that all services share.
func (b *Bus) CheckConnected() error {
	if !b.conn.IsConnected() {
		return errors.New("not connected to NATS")
	}
	return nil
}

// Clustered reports whether the server is part of a NATS cluster, where a request may fail while a leader is chosen.
// Until SetClustered is called, it goes by the server's name.
func (b *Bus) Clustered() bool {
	if !b.proven.Load() && b.conn.IsConnected() {
		// A lone server with a leaf-node remote gives its own name as that of a cluster.
		name := b.conn.ConnectedClusterName()
		b.clustered.Store(name != "" && name != b.conn.ConnectedServerName())
	}
	return b.clustered.Load()
}

// MayBeClustered is like Clustered, but also true where the server's name leaves a doubt.
func (b *Bus) MayBeClustered() bool {
	return b.Clustered() || !b.proven.Load() && b.conn.ConnectedClusterName() != ""
}

// SetClustered records what JetStream itself has shown, by accepting or refusing replicas.
func (b *Bus) SetClustered(clustered bool) {
	b.proven.Store(true)
	b.clustered.Store(clustered)
}
