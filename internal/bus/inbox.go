package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Delivery is a message of the Events stream, which anybody may have sent.
type Delivery struct {
	Message
	// lost is set if its body could not be had.
	lost error
	// taken, if set, lets the reader go on behind a large event.
	taken func()
}

// Event reads the message in either mode. With an error it may still return as much as it could read.
func (d Delivery) Event() (*event.Event, error) {
	if d.taken != nil {
		d.taken()
	}
	sender, _ := wire.SenderOf(d.Subject)
	switch binary := cloudevent.IsBinary(d.header); {
	case binary && d.referred != "" && sender != "":
		// Any stored content could then be passed off as the sender's data.
		e, err := cloudevent.Binary(d.header, nil)
		return e, errors.Join(err, errors.New("dataref is not followed; send the data itself"))
	case binary:
		e, err := cloudevent.Binary(d.header, d.Data)
		return e, errors.Join(err, d.lost)
	case d.lost != nil:
		return nil, d.lost
	}
	return cloudevent.Structured(d.Data)
}

// Submit stores an event. On a NATS cluster it tries until ctx ends, and the stream keeps one copy of all the tries.
func (b *Bus) Submit(ctx context.Context, event Message) error {
	if !b.Clustered() {
		return b.submitOnce(ctx, event)
	}
	event.header.Set(jetstream.MsgIDHeader, nuid.Next())
	return Persist(ctx, slog.New(slog.DiscardHandler), "store an event", func() error { return b.Publish(ctx, event) })
}

// submitOnce returns NoRoom for an event that the store has refused.
func (b *Bus) submitOnce(ctx context.Context, event Message) error {
	// A large body goes first, into a stream that refuses nothing.
	if len(event.Data) > largestBody {
		if err := b.checkRoom(ctx); err != nil {
			return err
		}
	}
	err := b.Publish(ctx, event)
	// NATS does not answer a write that fails, and may have stored it all the same.
	if errors.Is(err, context.DeadlineExceeded) {
		if cause := b.checkRoom(context.WithoutCancel(ctx)); cause != nil {
			return errors.New(cause.Error())
		}
	}
	return asNoRoom(err)
}

// Forward stores an event for its sender, who is taken to have sent it to wire.EventSubject of its type.
func (b *Bus) Forward(ctx context.Context, sender contract.Sender, e *event.Event) error {
	// The SDK writes data of a JSON type as it is, so what is not JSON could add attributes.
	if len(e.Data()) > 0 && !json.Valid(e.Data()) {
		e = new(e.Clone())
		e.DataBase64 = true
	}
	data, err := e.MarshalJSON()
	if err != nil {
		return fmt.Errorf("encode the event: %w", err)
	}
	_, rest, _ := strings.Cut(wire.EventSubject(contract.Type(e.Type())), ".event.")
	return b.Submit(ctx, Message{Subject: wire.SentBy(sender, rest), Data: data, header: nats.Header{"Content-Type": {event.ApplicationCloudEventsJSON}}})
}

// Backlog describes the Events stream.
type Backlog struct {
	// Created tells the stream from an earlier one, whose sequence numbers say nothing of this one.
	Created time.Time
	Last    uint64
}

// Backlog looks the Events stream up.
func (b *Bus) Backlog(ctx context.Context) (Backlog, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	stream, err := b.stream(ctx, Events)
	if err != nil {
		return Backlog{}, err
	}
	return Backlog{Created: stream.CachedInfo().Created.UTC(), Last: stream.CachedInfo().State.LastSeq}, nil
}

// FollowEvents sends the events after a sequence number, in order, until ctx ends. They stay stored until purged.
// Behind a large one it waits for the call of Delivery.Event, so that a buffered channel cannot fill with such.
func (b *Bus) FollowEvents(ctx context.Context, after uint64, to chan<- Delivery) error {
	send := func(m Message, lost error) error {
		delivery := Delivery{Message: m, lost: lost}
		if len(m.Data) > pullBytes && cap(to) > 0 {
			unread, taken := context.WithCancel(ctx)
			delivery.taken = taken
			defer func() { <-unread.Done() }()
		}
		select {
		case to <- delivery:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return b.Follow(ctx, Reader{Stream: Events, After: after, bodyless: send, Handle: func(m Message) error { return send(m, nil) }})
}
