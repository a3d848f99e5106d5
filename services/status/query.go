package status

import (
	"context"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Each of these counts from when a query comes. A client gives up after ten seconds.
const (
	longPoll     = 3 * time.Second
	plannerLimit = 6 * time.Second
	queryLimit   = 9 * time.Second
)

// plannerGrace is how long a query waits for plans before it asks whether a planner runs at all.
const plannerGrace = 200 * time.Millisecond

// progress gives whoever follows a rollout a twentieth of the time, where an answer takes long. The rollout needs the rest.
func (r *replica) progress(ctx context.Context, query contract.ProgressQuery) (answer contract.Progress, err error) {
	if query.After != (contract.Position{}) {
		time.Sleep(min(20*(time.Duration(r.progressCost.Load())-time.Millisecond), time.Second))
	}
	if query.Probe {
		if err := r.probeSettled(ctx, query); err != nil {
			return answer, err
		}
	}
	answer.Position, err = r.read(ctx, query.Freshness, func() (err error) {
		began := time.Now()
		answer, err = r.fleet.Progress(query)
		r.progressCost.Store(int64(time.Since(began)))
		return err
	})
	return answer, err
}

func (r *replica) overview(ctx context.Context, query contract.OverviewQuery) (answer contract.Overview, err error) {
	answer.Position, err = ask(ctx, r, query.Freshness, r.fleet.Overview, query, &answer)
	return answer, err
}

func (r *replica) matrix(ctx context.Context, query contract.MatrixQuery) (answer contract.Matrix, err error) {
	answer.Position, err = ask(ctx, r, query.Freshness, r.fleet.Matrix, query, &answer)
	return answer, err
}

func (r *replica) graph(ctx context.Context, query contract.GraphQuery) (answer contract.Graph, err error) {
	answer.Position, err = ask(ctx, r, query.Freshness, r.fleet.Graph, query, &answer)
	return answer, err
}

func (r *replica) explanation(ctx context.Context, query contract.ExplanationQuery) (answer contract.Explanation, err error) {
	answer.Position, err = ask(ctx, r, query.Freshness, r.fleet.Explain, query, &answer)
	return answer, err
}

func (r *replica) withheld(ctx context.Context, query contract.ExplanationQuery) (answer contract.Revelation, err error) {
	answer.Position, err = ask(ctx, r, query.Freshness, r.fleet.Reveal, query, &answer)
	return answer, err
}

func (r *replica) names(ctx context.Context, query contract.NamesQuery) (answer contract.Names, err error) {
	_, err = ask(ctx, r, query.Freshness, r.fleet.Names, query, &answer)
	return answer, err
}

func (r *replica) workers(ctx context.Context, query contract.WorkersQuery) (workers contract.Workers, err error) {
	_, err = r.read(ctx, query.Freshness, func() error {
		workers = r.fleet.Workers()
		return nil
	})
	return workers, err
}

// ask is read for a question that one method of the fleet answers.
func ask[Query, Answer any](ctx context.Context, r *replica, freshness contract.Freshness, method func(Query) (Answer, error), query Query, into *Answer) (contract.Position, error) {
	return r.read(ctx, freshness, func() (err error) {
		*into, err = method(query)
		return err
	})
}

// read calls answer, under the lock, once the fold is as fresh as asked.
func (r *replica) read(ctx context.Context, freshness contract.Freshness, answer func() error) (position contract.Position, err error) {
	asked := time.Now()
	ctx, cancel := context.WithDeadline(ctx, asked.Add(queryLimit))
	defer cancel()
	r.awaitUntil(ctx, asked.Add(longPoll), func() bool {
		return r.position.Desired > freshness.After.Desired || r.position.Outcomes > freshness.After.Outcomes
	})
	if err := r.catchUp(ctx); err != nil {
		return contract.Position{}, err
	}
	r.awaitPlans(ctx, freshness.Change, asked.Add(plannerLimit))

	r.mu.Lock()
	r.fleet.Retry()
	r.mu.Unlock()
	r.assessed(ctx, func() { position, err = r.position, answer() })
	return position, err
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
func (r *replica) awaitPlans(ctx context.Context, change api.ChangeNumber, limit time.Time) {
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
