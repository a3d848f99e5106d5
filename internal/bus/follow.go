package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Reader says what to read from a stream and what to do with it. Its functions are called one at a time.
type Reader struct {
	Stream Stream
	// Subjects filter the stream. None means all.
	Subjects []string
	// Handle gets each message in order. An error ends the reading.
	Handle func(Message) error
	// Loaded, if set, is called once, when all that was stored has been handled. It gets the stream's last sequence
	// number from before the reading began.
	Loaded func(last uint64)

	handled uint64
}

// Load reads what is stored and returns the stream's last sequence number from before the reading began.
func (b *Bus) Load(ctx context.Context, r Reader) (last uint64, err error) {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	loaded := false
	r.Loaded = func(sequence uint64) {
		last, loaded = sequence, true
		stop()
	}
	if err := b.Follow(reading, r); !loaded {
		return 0, err
	}
	return last, nil
}

// Follow reads what is stored and then all that comes, across reconnects, until ctx ends. It always returns an error.
func (b *Bus) Follow(ctx context.Context, r Reader) error {
	stream, err := b.stream(ctx, r.Stream)
	if err != nil {
		return err
	}
	last := stream.CachedInfo().State.LastSeq
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects: r.Subjects, InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return fmt.Errorf("read stream %s: %w", r.Stream, err)
	}
	caughtUp := consumer.CachedInfo().NumPending == 0
	messages, err := consumer.Messages(jetstream.PullMaxBytes(8 << 20))
	if err != nil {
		return fmt.Errorf("read stream %s: %w", r.Stream, err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	for loading := r.Loaded != nil; ctx.Err() == nil; {
		if loading && caughtUp {
			loading = false
			r.Loaded(last)
			continue
		}
		var options []jetstream.NextOpt
		if loading {
			options = append(options, jetstream.NextMaxWait(time.Second))
		}
		raw, err := messages.Next(options...)
		switch {
		case errors.Is(err, nats.ErrTimeout):
			// The messages that were pending may have expired since.
			info, err := consumer.Info(ctx)
			caughtUp = err == nil && info.NumPending == 0 && info.Delivered.Consumer <= r.handled
		case err != nil && ctx.Err() == nil:
			return fmt.Errorf("read stream %s: %w", r.Stream, err)
		case err == nil:
			if caughtUp, err = b.deliver(ctx, &r, raw); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (b *Bus) deliver(ctx context.Context, r *Reader, raw jetstream.Msg) (caughtUp bool, err error) {
	meta, err := raw.Metadata()
	if err != nil {
		return false, fmt.Errorf("read stream %s: %w", r.Stream, err)
	}
	m, err := b.delivered(ctx, raw)
	if err != nil {
		return false, err
	}
	m.Sequence, r.handled = meta.Sequence.Stream, meta.Sequence.Consumer
	return meta.NumPending == 0, r.Handle(m)
}

// delivered is inbound for a reader, which outlives a reconnect: it waits for a large body until the store answers.
func (b *Bus) delivered(ctx context.Context, raw jetstream.Msg) (m Message, err error) {
	_ = Persist(ctx, slog.New(slog.DiscardHandler), "fetch a body", func() error {
		m, err = b.inbound(ctx, raw.Subject(), raw.Headers(), raw.Data())
		if errors.Is(err, ErrNoBlob) || b.conn.IsClosed() {
			return nil
		}
		return err
	})
	return m, err
}
