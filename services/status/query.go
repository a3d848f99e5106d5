package status

import (
	"context"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
)

// Each of these counts from when a query comes. A client gives up after ten seconds.
const (
	longPoll     = 3 * time.Second
	plannerLimit = 6 * time.Second
	queryLimit   = 9 * time.Second
)

// plannerGrace is how long a query waits for plans before it asks whether a planner runs at all.
const plannerGrace = 200 * time.Millisecond

func (r *replica) progress(ctx context.Context, query wire.ProgressQuery) (wire.Progress, error) {
	var progress wire.Progress
	position, err := r.read(ctx, query.Freshness, func() (err error) {
		progress, err = r.fleet.Progress(query)
		return err
	})
	progress.Position = position
	return progress, err
}

func (r *replica) workers(ctx context.Context, query wire.WorkersQuery) (workers wire.Workers, err error) {
	_, err = r.read(ctx, query.Freshness, func() error {
		workers = r.fleet.Workers()
		return nil
	})
	return workers, err
}

func (r *replica) names(ctx context.Context, query wire.NamesQuery) (names wire.Names, err error) {
	_, err = r.read(ctx, query.Freshness, func() (err error) {
		names, err = r.fleet.Names(query)
		return err
	})
	return names, err
}

// read calls answer, under the lock, once the fold is as fresh as asked.
func (r *replica) read(ctx context.Context, freshness wire.Freshness, answer func() error) (wire.Position, error) {
	asked := time.Now()
	ctx, cancel := context.WithDeadline(ctx, asked.Add(queryLimit))
	defer cancel()
	r.awaitUntil(ctx, asked.Add(longPoll), func() bool {
		return r.position.Desired > freshness.After.Desired || r.position.Outcomes > freshness.After.Outcomes
	})
	if err := r.catchUp(ctx); err != nil {
		return wire.Position{}, err
	}
	r.awaitPlans(ctx, freshness.Change, asked.Add(plannerLimit))

	r.mu.Lock()
	defer r.mu.Unlock()
	r.fleet.Assess(r.fetcher(ctx))
	return r.position, answer()
}

// catchUp waits for all that the streams hold now.
func (r *replica) catchUp(ctx context.Context) error {
	desired, err := r.bus.LastSequence(ctx, bus.Desired)
	var outcomes uint64
	if err == nil {
		outcomes, err = r.bus.LastSequence(ctx, bus.Outcomes)
	}
	if err != nil && ctx.Err() == nil {
		return err
	}
	if err != nil || !r.await(ctx, func() bool { return r.position.Desired > desired && r.position.Outcomes > outcomes }) {
		return bus.ErrBehind
	}
	return nil
}

// awaitPlans gives the planner its time. The answer says so if that was not enough.
func (r *replica) awaitPlans(ctx context.Context, change wire.ChangeNumber, limit time.Time) {
	named := change != 0
	if !named {
		r.mu.Lock()
		change = r.fleet.Stored()
		r.mu.Unlock()
	}
	planned := func() bool { return r.fleet.Planned() >= change }
	if r.awaitUntil(ctx, time.Now().Add(plannerGrace), planned) {
		return
	}
	if named || r.bus.Presence(ctx, "planner") == bus.Present {
		r.awaitUntil(ctx, limit, planned)
	}
}

func (r *replica) awaitUntil(ctx context.Context, limit time.Time, condition func() bool) bool {
	ctx, cancel := context.WithDeadline(ctx, limit)
	defer cancel()
	return r.await(ctx, condition)
}

// fetcher asks for each revision once, and for none after the store has failed: the lock is held meanwhile.
func (r *replica) fetcher(ctx context.Context) func(wire.Digest) *wire.Revision {
	fetched := map[wire.Digest]*wire.Revision{}
	storeFailed := false
	return func(digest wire.Digest) *wire.Revision {
		revision, tried := fetched[digest]
		if tried || storeFailed {
			return revision
		}
		revision, err := r.revisions.Get(ctx, digest)
		if err != nil {
			storeFailed = !errors.Is(err, bus.ErrNoBlob)
			r.log.Debug("cannot fetch a revision", "digest", digest, "error", err)
		}
		fetched[digest] = revision
		return revision
	}
}
