// Package bus moves Tender's messages over NATS JetStream.
package bus

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

// Bus is one service's use of a NATS connection.
type Bus struct {
	// Log is told when a reader gets no further. A service sets it before it uses the bus.
	Log *slog.Logger

	conn   *nats.Conn
	js     jetstream.JetStream
	source string
	// streams holds a jetstream.Stream for each Stream that has been looked up.
	streams   sync.Map
	clustered atomic.Bool
	// proven says that JetStream itself has shown whether it is clustered.
	proven atomic.Bool
	// batches holds a place for each batch that is under way.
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

// LastSequence is the number of the last message that a stream has taken. On a NATS cluster it tries until ctx ends,
// since nobody answers while the stream has no leader.
func (b *Bus) LastSequence(ctx context.Context, name Stream) (last uint64, err error) {
	try := func(ctx context.Context) error {
		stream, err := b.stream(ctx, name)
		if err == nil {
			last = stream.CachedInfo().State.LastSeq
		}
		return err
	}
	if !b.Clustered() {
		err = try(ctx)
		return last, err
	}
	err = Persist(ctx, slog.New(slog.DiscardHandler), "look up a stream", func() error {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		return try(ctx)
	})
	return last, err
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

// Subjects lists those that match a filter and have a message.
func (b *Bus) Subjects(ctx context.Context, name Stream, filter string) (iter.Seq[string], error) {
	stream, err := b.stream(ctx, name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, fmt.Errorf("list the subjects of %s: %w", name, err)
	}
	return maps.Keys(info.State.Subjects), nil
}

func (b *Bus) stream(ctx context.Context, name Stream) (jetstream.Stream, error) {
	stream, err := b.js.Stream(ctx, string(name))
	if err != nil {
		return nil, fmt.Errorf("look up stream %s: %w", name, err)
	}
	return stream, nil
}
