package status

import (
	"context"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Each of these limits counts from when a query comes. A client gives up after ten seconds.
const (
	longPoll     = 3 * time.Second
	plannerLimit = 6 * time.Second
	queryLimit   = 9 * time.Second
)

// plannerGrace is how long a query waits for plans before it asks whether a planner runs at all.
const plannerGrace = 200 * time.Millisecond

// ask calls answerOf, under the lock, once the fold is as fresh as the query asks.
func ask[Query contract.Query, Answer any](ctx context.Context, r *replica, query Query, answerOf func(*fold.Fleet, Query) (Answer, error)) (answer Answer, err error) {
	asked, freshness := time.Now(), query.Fresh()
	ctx, cancel := context.WithDeadline(ctx, asked.Add(queryLimit))
	defer cancel()
	r.awaitUntil(ctx, asked.Add(longPoll), func() bool {
		return r.fleet.Position.Desired > freshness.After.Desired || r.fleet.Position.Outcomes > freshness.After.Outcomes
	})
	if err := r.catchUp(ctx); err != nil {
		return answer, err
	}
	r.awaitPlans(ctx, freshness.Change, asked.Add(plannerLimit))

	r.mu.Lock()
	r.fleet.RetryRevisions()
	r.mu.Unlock()
	r.assessed(ctx, func() { answer, err = answerOf(r.fleet, query) })
	return answer, err
}

// catchUp waits until the replica has read all that the streams hold now.
func (r *replica) catchUp(ctx context.Context) error {
	desired, err := r.bus.LastSequence(ctx, bus.Desired)
	var outcomes uint64
	if err == nil {
		outcomes, err = r.bus.LastSequence(ctx, bus.Outcomes)
	}
	if err != nil && ctx.Err() == nil {
		return err
	}
	if err != nil || !r.await(ctx, func() bool { return r.fleet.Position.Desired > desired && r.fleet.Position.Outcomes > outcomes }) {
		return bus.ErrBehind
	}
	return nil
}

// awaitPlans waits until a change is planned, or until the limit. Zero means the last change, for which it waits only
// while a planner runs. An answer says by itself if the change is not planned.
func (r *replica) awaitPlans(ctx context.Context, change api.ChangeNumber, limit time.Time) {
	named := change != 0
	if !named {
		r.mu.Lock()
		change = r.fleet.Desired.Stored()
		r.mu.Unlock()
	}
	planned := func() bool { return r.fleet.Desired.Planned >= change }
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
