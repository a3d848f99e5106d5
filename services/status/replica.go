package status

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
	"github.com/tenderfleet/tender/services/status/internal/notify"
)

// revisionBudget bounds only the cache. The fold itself keeps the revisions that are in use.
const revisionBudget = 16 << 20

// replica is one fold of the streams, shared by the goroutines that read those streams, the queries and the notifier.
type replica struct {
	bus       *bus.Bus
	log       *slog.Logger
	revisions *blob.Cache[*wire.Revision]
	plans     store.Plans

	mu    sync.Mutex
	fleet *fold.Fleet
	// batcher is nil unless this replica publishes the notices.
	batcher *notify.Batcher
	// loaded counts the streams that were read to their end once.
	loaded int
	// moved is closed at the next update. It is nil while nobody waits.
	moved chan struct{}
}

func newReplica(b *bus.Bus, log *slog.Logger) *replica {
	return &replica{bus: b, log: log, plans: store.NewPlans(b), revisions: blob.NewCache(b, revisionBudget, wire.Decode[wire.Revision]), fleet: fold.New()}
}

// isLoaded reports whether both streams have been read to their end once.
func (r *replica) isLoaded() bool { return r.loaded == 2 }

// follow folds one stream, and keeps next at the sequence that it is to read next.
func (r *replica) follow(ctx context.Context, stream bus.Stream, next *uint64) error {
	replaying := true
	return r.bus.Follow(ctx, bus.Reader{
		Stream: stream,
		Handle: func(m bus.Message) error {
			apply, err := r.decode(ctx, m, replaying)
			r.update(func() {
				*next = max(*next, m.Sequence+1)
				if apply != nil {
					err = apply()
				}
			})
			// Without a change, every later answer would be wrong. Any other message is replaced by the next of its kind.
			if err != nil && m.Type() != wire.TypeChange {
				r.log.Warn("skipped a message that cannot be read", "error", err)
				return nil
			}
			return err
		},
		// The stream's last message may have expired, so its sequence comes only this way.
		Loaded: func(last uint64) {
			replaying = false
			r.update(func() {
				*next = max(*next, last+1)
				r.loaded++
			})
		},
	})
}

// decode does all the work on a message that needs no lock. It returns the rest, or nil for a message that is not folded.
func (r *replica) decode(ctx context.Context, m bus.Message, replayed bool) (apply func() error, err error) {
	if m.Subject == wire.MigrationSubject {
		return nil, nil
	}
	switch m.Type() {
	case wire.TypeChange:
		change, err := bus.Decode[wire.Change](m)
		if err != nil {
			return nil, err
		}
		return func() error { return r.fleet.Change(change) }, nil
	case wire.TypePlan:
		plan, err := r.readPlan(ctx, m)
		if err != nil {
			return nil, err
		}
		r.prefetch(ctx, plan)
		return func() error { r.fleet.Plan(plan); return nil }, nil
	case wire.TypeMark:
		return pass(m, r.fleet.Desired.Mark)
	case wire.TypeSource:
		return pass(m, r.fleet.Desired.Source)
	case wire.TypeSegment:
		return r.decodeSegment(ctx, m, replayed)
	case wire.TypeReport:
		return pass(m, r.fleet.Report)
	case wire.TypeWorker:
		return pass(m, r.fleet.Worker)
	case wire.TypeSink:
		return pass(m, r.fleet.Sink)
	case wire.TypeListeners:
		return pass(m, func(listeners *wire.Listeners) { r.fleet.Listeners = *listeners })
	case wire.TypeClaim:
		return pass(m, r.fleet.Roster.Claim)
	default:
		return nil, nil // A newer service may write more than this one reads.
	}
}

// readPlan waits for the store, since a plan that is skipped would not come again.
func (r *replica) readPlan(ctx context.Context, m bus.Message) (plan *wire.Plan, err error) {
	stored, err := bus.Decode[wire.StoredPlan](m)
	if err != nil {
		return nil, err
	}
	_ = clock.Retry(ctx, r.log, "fetch a plan's jobs", func() error {
		plan, err = r.plans.Whole(ctx, stored)
		if errors.Is(err, bus.ErrNoBlob) {
			return nil
		}
		return err
	})
	return plan, err
}

func (r *replica) decodeSegment(ctx context.Context, m bus.Message, replayed bool) (apply func() error, err error) {
	segment, err := bus.DecodeWith(m, wire.DecodeSegment)
	if err != nil {
		return nil, err
	}
	var spans []telemetry.Span
	if !replayed {
		spans = foldSpans(ctx, segment)
	}
	outcomes, err := segment.Outcomes()
	if err != nil {
		return nil, err
	}
	// A snapshot may have a removal from long ago, since it stays until the cluster's record next changes.
	outcomes = slices.DeleteFunc(outcomes, func(o *wire.Outcome) bool {
		return segment.Slot == wire.SnapshotSlot && o.State == api.StateRemoved && time.Since(o.Time) > wire.DeletionLife
	})
	return func() error {
		if segment.Slot == wire.SnapshotSlot {
			r.fleet.Snapshot(segment.Cluster, outcomes)
		} else {
			for _, o := range outcomes {
				r.fleet.Outcome(o)
			}
		}
		for _, span := range spans {
			span.End(nil)
		}
		return nil
	}, nil
}

// pass decodes a message, and returns the call that hands it on.
func pass[T any](m bus.Message, to func(*T)) (func() error, error) {
	body, err := bus.Decode[T](m)
	if err != nil {
		return nil, err
	}
	return func() error { to(body); return nil }, nil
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

const (
	// pairsAtOnce is how many pairs are looked at in one hold of the lock: a few milliseconds' worth.
	pairsAtOnce = 1000
	// assessDelay lets the messages of one cluster, which mostly come together, share an assessment.
	assessDelay = 20 * time.Millisecond
)

// keepAssessed works ahead of the queries, so that they find little left to do.
func (r *replica) keepAssessed(ctx context.Context) error {
	for r.await(ctx, func() bool { return r.isLoaded() && r.fleet.Behind() }) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(assessDelay):
			r.assessed(ctx, func() {})
		}
	}
	return ctx.Err()
}

// assessed calls look, under the lock, at a moment when the totals cover every message that was folded.
func (r *replica) assessed(ctx context.Context, look func()) {
	fetch := r.fetcher(ctx)
	step := func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		updates := r.fleet.Assess(pairsAtOnce, fetch)
		if r.batcher != nil {
			r.batcher.Observe(updates)
		}
		if r.fleet.Behind() {
			return false
		}
		look()
		return true
	}
	for !step() {
		runtime.Gosched()
	}
}

// prefetch fills the cache with a plan's revisions, so that the lock is not held while the store is asked for them.
func (r *replica) prefetch(ctx context.Context, plan *wire.Plan) {
	for i := range plan.Jobs {
		if digest := plan.Jobs[i].Revision; digest != "" {
			if _, err := r.revisions.Get(ctx, digest); err != nil {
				return // The assessment tries again, and logs a failure.
			}
		}
	}
}

// fetcher asks for each revision once, and for none after the store has failed: the lock is held meanwhile.
func (r *replica) fetcher(ctx context.Context) fold.Fetch {
	lacking := map[api.Digest]bool{}
	storeFailed := false
	return func(digest api.Digest) *wire.Revision {
		if lacking[digest] || storeFailed {
			return nil
		}
		revision, err := r.revisions.Get(ctx, digest)
		if err != nil {
			lacking[digest] = true
			storeFailed = !errors.Is(err, bus.ErrNoBlob)
			r.log.Debug("cannot fetch a revision", "error", err)
			return nil
		}
		return revision
	}
}
