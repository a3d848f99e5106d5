package status

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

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
