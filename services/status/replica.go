package status

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/store"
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
