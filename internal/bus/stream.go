package bus

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/clock"
)

// Stream is the name of one of Tender's streams.
type Stream string

// The streams.
const (
	// Events holds requests for changes until the planner has answered them.
	Events Stream = "TENDER_EVENTS"
	// Verdicts holds the answers to events, which also tell an event that comes again.
	Verdicts Stream = "TENDER_VERDICTS"
	// Notices holds what Tender tells other systems.
	Notices Stream = "TENDER_NOTICES"
	// Notified holds what the notices have said so far.
	Notified Stream = "TENDER_TOLD"
	// Desired holds all that the planner writes. It is one stream so that one compare-and-set fences it all.
	Desired Stream = "TENDER_DESIRED"
	// Outcomes holds all that deployers write, and the fences that stop them.
	Outcomes Stream = "TENDER_OUTCOMES"
	// Blobs holds content by its digest.
	Blobs Stream = "TENDER_BLOBS"
	// Logins holds when each token was last used, and which has each guest account.
	Logins Stream = "TENDER_LOGINS"
	// Leases holds signs of life. Losing it costs each worker a fresh start, and nothing else.
	Leases Stream = "TENDER_LEASES"
)

// Stream looks a stream up, so that its CachedInfo is current.
func (b *Bus) Stream(ctx context.Context, name Stream) (jetstream.Stream, error) {
	stream, err := b.js.Stream(ctx, string(name))
	if err != nil {
		return nil, fmt.Errorf("look up stream %s: %w", name, err)
	}
	return stream, nil
}

// CachedStream is Stream with only one lookup in the life of the bus, so its CachedInfo may be old.
func (b *Bus) CachedStream(ctx context.Context, name Stream) (jetstream.Stream, error) {
	if known, ok := b.streams.Load(name); ok {
		return known.(jetstream.Stream), nil
	}
	stream, err := b.Stream(ctx, name)
	if err == nil {
		b.streams.Store(name, stream)
	}
	return stream, err
}

// LastSequence is the number of the last message that a stream has taken. On a NATS cluster it tries until ctx ends,
// since nobody answers while the stream has no leader.
func (b *Bus) LastSequence(ctx context.Context, name Stream) (last uint64, err error) {
	try := func(ctx context.Context) error {
		stream, err := b.Stream(ctx, name)
		if err == nil {
			last = stream.CachedInfo().State.LastSeq
		}
		return err
	}
	if !b.Clustered() {
		err = try(ctx)
		return last, err
	}
	err = clock.Retry(ctx, slog.New(slog.DiscardHandler), "look up a stream", func() error {
		ctx, cancel := context.WithTimeout(ctx, AskTimeout)
		defer cancel()
		return try(ctx)
	})
	return last, err
}

// Purge drops the messages on a subject, or a filter of subjects, that come before a sequence number.
func (b *Bus) Purge(ctx context.Context, name Stream, subject string, before uint64) error {
	stream, err := b.Stream(ctx, name)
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
	stream, err := b.Stream(ctx, name)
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
