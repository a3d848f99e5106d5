// Package bus moves Tender's messages over NATS JetStream.
package bus

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/tenderfleet/tender/internal/wire"
)

// Stream is the name of one of Tender's streams.
type Stream string

// The streams.
const (
	// Events holds requests for changes until the planner has answered them.
	Events Stream = "TENDER_EVENTS"
	// Desired holds all that the planner writes. It is one stream so that one compare-and-set fences it all.
	Desired Stream = "TENDER_DESIRED"
	// Outcomes holds all that deployers write.
	Outcomes Stream = "TENDER_OUTCOMES"
	// Blobs holds content by its digest.
	Blobs Stream = "TENDER_BLOBS"
)

// Bus is one service's use of a NATS connection.
type Bus struct {
	conn   *nats.Conn
	js     jetstream.JetStream
	source string
	blobs  atomic.Pointer[jetstream.Stream]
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

// Open is New for a service: it also makes the streams that are missing.
func Open(ctx context.Context, conn *nats.Conn, service string) (*Bus, error) {
	b, err := New(conn, service)
	if err != nil {
		return nil, err
	}
	for _, config := range streamConfigs() {
		if err := b.ensureStream(ctx, config); err != nil {
			return nil, fmt.Errorf("open stream %s: %w", config.Name, err)
		}
	}
	return b, nil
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

// ensureStream leaves a stream that exists as it is: an operator may have tuned it.
func (b *Bus) ensureStream(ctx context.Context, config jetstream.StreamConfig) error {
	if _, err := b.js.Stream(ctx, config.Name); err == nil {
		return nil
	}
	_, err := b.js.CreateStream(ctx, config)
	return err
}

func streamConfigs() []jetstream.StreamConfig {
	latest := func(name Stream, subjects ...string) jetstream.StreamConfig {
		return jetstream.StreamConfig{
			Name: string(name), Subjects: subjects, Storage: jetstream.FileStorage,
			MaxMsgsPerSubject: 1, AllowAtomicPublish: true, AllowMsgTTL: true,
		}
	}
	return []jetstream.StreamConfig{
		{Name: string(Events), Subjects: []string{wire.AllEvents}, Storage: jetstream.FileStorage, Retention: jetstream.WorkQueuePolicy},
		latest(Desired, wire.AllChanges, wire.AllPlans, wire.AllSources, wire.MarkSubject),
		latest(Outcomes, wire.AllOutcomes, wire.AllReports),
		latest(Blobs, wire.AllBlobs),
	}
}
