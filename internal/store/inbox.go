package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Inbox is the Events stream: the queue of events that wait for the planner.
type Inbox struct{ bus *bus.Bus }

// InboxOf returns the inbox behind a bus.
func InboxOf(b *bus.Bus) Inbox { return Inbox{b} }

// Delivery is a message of the Events stream, which anybody may have sent.
type Delivery struct {
	bus.Message
	// lost is set if its body could not be had.
	lost error
	// taken, if set, lets Follow go on to the next event.
	taken func()
}

// Event reads the message in either mode. With an error it may still return as much as it could read.
func (d Delivery) Event() (*event.Event, error) {
	if d.taken != nil {
		d.taken()
	}
	sender, _ := wire.SenderOf(d.Subject)
	switch binary := cloudevent.IsBinary(d.Header); {
	case binary && d.BodyBlob != "" && sender != "":
		// Any stored content could then be passed off as the sender's data.
		e, err := cloudevent.Binary(d.Header, nil)
		return e, errors.Join(err, errors.New("dataref is not followed; send the data itself"))
	case binary:
		e, err := cloudevent.Binary(d.Header, d.Data)
		return e, errors.Join(err, d.lost)
	case d.lost != nil:
		return nil, d.lost
	}
	return cloudevent.Structured(d.Data)
}

// Submit stores an event. On a NATS cluster it tries until ctx ends, and the stream keeps one copy of all the tries.
func (in Inbox) Submit(ctx context.Context, event bus.Message) error {
	if !in.bus.Clustered() {
		return in.submitOnce(ctx, event)
	}
	event.Header.Set(jetstream.MsgIDHeader, nuid.Next())
	return clock.Retry(ctx, slog.New(slog.DiscardHandler), "store an event", func() error { return in.bus.Publish(ctx, event) })
}

// submitOnce returns NoRoom for an event that the store has refused.
func (in Inbox) submitOnce(ctx context.Context, event bus.Message) error {
	// A large body goes first, into a stream that refuses nothing.
	if len(event.Data) > bus.LargestBody {
		if err := in.checkRoom(ctx); err != nil {
			return err
		}
	}
	err := in.bus.Publish(ctx, event)
	// NATS does not answer a write that fails. It may have stored the event all the same, so the error is not NoRoom.
	if errors.Is(err, context.DeadlineExceeded) {
		if cause := in.checkRoom(context.WithoutCancel(ctx)); cause != nil {
			return errors.New(cause.Error())
		}
	}
	return asNoRoom(err)
}

// Forward stores an event on behalf of a sender, as if the sender had published it on wire.EventSubject of its type.
func (in Inbox) Forward(ctx context.Context, sender contract.Sender, e *event.Event) error {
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
	return in.Submit(ctx, bus.Message{Subject: wire.SentBy(sender, rest), Data: data, Header: nats.Header{"Content-Type": {event.ApplicationCloudEventsJSON}}})
}

// Backlog describes the Events stream.
type Backlog struct {
	// Created tells this stream from an earlier one of the same name, whose sequence numbers do not apply.
	Created time.Time
	Last    uint64
}

// Backlog looks the Events stream up.
func (in Inbox) Backlog(ctx context.Context) (Backlog, error) {
	ctx, cancel := context.WithTimeout(ctx, bus.AskTimeout)
	defer cancel()
	stream, err := in.bus.Stream(ctx, bus.Events)
	if err != nil {
		return Backlog{}, err
	}
	return Backlog{Created: stream.CachedInfo().Created.UTC(), Last: stream.CachedInfo().State.LastSeq}, nil
}

// Follow sends the events after a sequence number, in order, until ctx ends. They stay stored until purged.
// After a large event it waits until Delivery.Event is called, so that a buffered channel cannot fill with large events.
func (in Inbox) Follow(ctx context.Context, after uint64, to chan<- Delivery) error {
	send := func(m bus.Message, lost error) error {
		delivery := Delivery{Message: m, lost: lost}
		if len(m.Data) > bus.PullBytes && cap(to) > 0 {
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
	return in.bus.Follow(ctx, bus.Reader{Stream: bus.Events, After: after, BodyLost: send, Handle: func(m bus.Message) error { return send(m, nil) }})
}

// NoRoom says why the store has refused an event, which is then not stored.
type NoRoom string

func (e NoRoom) Error() string { return string(e) }

// These are JetStream's codes for a store that is at a limit. The embedded server gives the first for a full disk.
const (
	errCodeStorageExceeded jetstream.ErrorCode = 10047
	errCodeServerExceeded  jetstream.ErrorCode = 10023
	errCodeAccountExceeded jetstream.ErrorCode = 10002
	errCodeStreamExceeded  jetstream.ErrorCode = 10077
)

// asNoRoom returns any other error as it is.
func asNoRoom(err error) error {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	switch {
	case !refused:
		return err
	case refusal.ErrorCode == errCodeStorageExceeded:
		return NoRoom(refusal.Description)
	case slices.Contains([]jetstream.ErrorCode{errCodeServerExceeded, errCodeAccountExceeded, errCodeStreamExceeded}, refusal.ErrorCode):
		return NoRoom("the store is full, and NATS says: " + refusal.Description)
	}
	return err
}

// checkRoom returns NoRoom if the embedded server refuses all events. Any other server does not answer.
func (in Inbox) checkRoom(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, bus.AskTimeout)
	defer cancel()
	var answer struct{ Error *jetstream.APIError }
	m, err := in.bus.Conn().RequestWithContext(ctx, wire.RoomSubject, nil)
	if err == nil && json.Unmarshal(m.Data, &answer) == nil && answer.Error != nil {
		return asNoRoom(answer.Error)
	}
	return nil
}

// QueuedBySender counts the events that wait. If there are fewer than atLeast in all, it returns nothing.
func (in Inbox) QueuedBySender(ctx context.Context, atLeast uint64) (map[contract.Sender]uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, bus.AskTimeout)
	defer cancel()
	stream, err := in.bus.Stream(ctx, bus.Events)
	if err != nil || stream.CachedInfo().State.Msgs < atLeast {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(wire.SentBy("*", ">")))
	if err != nil {
		return nil, err
	}
	queued := map[contract.Sender]uint64{}
	for subject, events := range info.State.Subjects {
		sender, _ := wire.SenderOf(subject)
		queued[sender] += events
	}
	return queued, nil
}
