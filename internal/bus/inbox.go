package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Delivery is an event that waits for its answer. Err is set if its body could not be had.
type Delivery struct {
	Message
	Err error
	raw jetstream.Msg
}

// Done drops the event from its stream.
func (d Delivery) Done(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
	defer cancel()
	if err := d.raw.DoubleAck(ctx); err != nil {
		return fmt.Errorf("acknowledge the event on %s: %w", d.Subject, err)
	}
	return nil
}

// Submit stores an event. On a NATS cluster it tries until ctx ends, and the stream keeps one copy of all the tries.
func (b *Bus) Submit(ctx context.Context, event Message) error {
	event.header.Set(jetstream.MsgIDHeader, event.VerdictSubject())
	if !b.Clustered() {
		return b.Publish(ctx, event)
	}
	return Persist(ctx, slog.New(slog.DiscardHandler), "store an event", func() error { return b.Publish(ctx, event) })
}

// TakeEvents sends the events, in order and one at a time, until ctx ends or another caller takes them over. An event
// that was delivered to an earlier caller and is not Done comes again at once.
func (b *Bus) TakeEvents(ctx context.Context, name string, to chan<- Delivery) error {
	consumer, err := b.replaceEventConsumer(ctx, name)
	if err != nil {
		return fmt.Errorf("take over the events: %w", err)
	}
	events, err := consumer.Messages(jetstream.PullMaxMessages(16), jetstream.PullHeartbeat(time.Second), jetstream.WithMessagesErrOnMissingHeartbeat(true))
	if err != nil {
		return fmt.Errorf("read the events: %w", err)
	}
	defer events.Stop()
	for {
		raw, err := events.Next(jetstream.NextContext(ctx))
		if err != nil {
			return fmt.Errorf("read the events: %w", err)
		}
		m, err := b.delivered(ctx, raw)
		if err != nil && !errors.Is(err, ErrNoBlob) {
			return err
		}
		select {
		case to <- Delivery{Message: m, Err: err, raw: raw}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (b *Bus) replaceEventConsumer(ctx context.Context, name string) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*askTimeout)
	defer cancel()
	stream, err := b.stream(ctx, Events)
	if err != nil {
		return nil, err
	}
	earlier := stream.ConsumerNames(ctx)
	for old := range earlier.Name() {
		if err := stream.DeleteConsumer(ctx, old); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil, err
		}
	}
	if err := earlier.Err(); err != nil {
		return nil, err
	}
	return stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: name, AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: 1, AckWait: 10 * time.Second,
	})
}
