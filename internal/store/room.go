package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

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
