// Package bus moves Tender's messages over NATS JetStream.
package bus

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

// Bus is one service's use of a NATS connection.
type Bus struct {
	conn   *nats.Conn
	js     jetstream.JetStream
	source string
	// streams holds a jetstream.Stream for each Stream that has been looked up.
	streams   sync.Map
	clustered atomic.Bool
	// batches holds a place for each batch that is under way.
	batches *semaphore.Weighted
}

// New returns a bus whose messages name the service as their source.
func New(conn *nats.Conn, service string) (*Bus, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	return &Bus{conn: conn, js: js, source: "/tender/" + service, batches: semaphore.NewWeighted(openBatches)}, nil
}

// Conn is the connection underneath.
func (b *Bus) Conn() *nats.Conn { return b.conn }

// LastSequence is the number of the last message that a stream has taken.
func (b *Bus) LastSequence(ctx context.Context, name Stream) (uint64, error) {
	stream, err := b.stream(ctx, name)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}

// Purge drops the messages on a subject, or a filter of subjects, that come before a sequence number.
func (b *Bus) Purge(ctx context.Context, name Stream, subject string, before uint64) error {
	stream, err := b.stream(ctx, name)
	if err != nil {
		return err
	}
	if err := stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(before)); err != nil {
		return fmt.Errorf("purge %s: %w", subject, err)
	}
	return nil
}

func (b *Bus) stream(ctx context.Context, name Stream) (jetstream.Stream, error) {
	stream, err := b.js.Stream(ctx, string(name))
	if err != nil {
		return nil, fmt.Errorf("look up stream %s: %w", name, err)
	}
	return stream, nil
}
