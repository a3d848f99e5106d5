package status

import (
	"context"
	"log/slog"
	"sync"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/status/internal/fleet"
)

// revisionBudget bounds only the cache. The revisions in use are held by the clusters that use them.
const revisionBudget = 16 << 20

// replica is one fold of the streams, shared by their readers and the queries.
type replica struct {
	bus       *bus.Bus
	log       *slog.Logger
	revisions *bus.Cache[*wire.Revision]

	mu    sync.Mutex
	fleet *fleet.Fleet
	// position has the next sequence of each stream. So it is never zero, which would mean "do not wait" as After.
	position wire.Position
	// loaded counts the streams that were read to their end once.
	loaded int
	// moved is closed at the next message. It is nil while nobody waits.
	moved chan struct{}
}

func newReplica(b *bus.Bus, log *slog.Logger) *replica {
	return &replica{bus: b, log: log, revisions: bus.NewCache(b, revisionBudget, bus.JSON[wire.Revision]), fleet: fleet.New()}
}

// follow folds one stream, and keeps next at the sequence that it is to read next.
func (r *replica) follow(ctx context.Context, stream bus.Stream, next *uint64) error {
	return r.bus.Follow(ctx, bus.Reader{
		Stream: stream,
		Handle: func(m bus.Message) (err error) {
			r.update(func() { *next, err = max(*next, m.Sequence+1), r.fold(m) })
			// Without a change, every later answer would be wrong. Any other message is replaced by the next of its kind.
			if err != nil && m.Type() != wire.TypeChange {
				r.log.Warn("skipped a message that cannot be read", "error", err)
				return nil
			}
			return err
		},
		// The stream's last message may have expired, so its sequence comes only this way.
		Loaded: func(last uint64) { r.update(func() { *next, r.loaded = max(*next, last+1), r.loaded+1 }) },
	})
}

func (r *replica) fold(m bus.Message) error {
	switch m.Type() {
	case wire.TypeChange:
		return bus.Handle(m, r.fleet.Change)
	case wire.TypeMark:
		return pass(m, r.fleet.Mark)
	case wire.TypePlan:
		return pass(m, r.fleet.Plan)
	case wire.TypeSource:
		return pass(m, r.fleet.Source)
	case wire.TypeOutcome:
		return pass(m, r.fleet.Outcome)
	case wire.TypeReport:
		return pass(m, r.fleet.Report)
	case wire.TypeWorker:
		return pass(m, r.fleet.Worker)
	case wire.TypeClaim:
		return pass(m, r.fleet.Claim)
	default:
		return nil // A newer service may write more than this one reads.
	}
}

func pass[T any](m bus.Message, to func(*T)) error {
	return bus.Handle(m, func(body *T) error { to(body); return nil })
}

// update makes a change under the lock and wakes those who wait.
func (r *replica) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	if r.moved != nil {
		close(r.moved)
		r.moved = nil
	}
}

// await reports whether the condition, which runs under the lock, came to hold before ctx ended.
func (r *replica) await(ctx context.Context, condition func() bool) bool {
	for {
		r.mu.Lock()
		if condition() {
			r.mu.Unlock()
			return true
		}
		if r.moved == nil {
			r.moved = make(chan struct{})
		}
		moved := r.moved
		r.mu.Unlock()
		select {
		case <-moved:
		case <-ctx.Done():
			return false
		}
	}
}
