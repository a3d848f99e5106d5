package actor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Try adds to each step what a dry run finds. The actor's own work goes on meanwhile, and nothing is recorded.
func (a *Actor) Try(ctx context.Context, trial wire.DryRunRequest) ([]contract.Step, error) {
	double, err := a.double(trial.Plan)
	if err != nil {
		return nil, err
	}
	if double.adopted, err = double.fetch(ctx, &trial.Plan); err != nil {
		return nil, fmt.Errorf("the worker cannot read the plan: %w", err)
	}
	double.twinPlans = trial.Twins
	double.assess()
	for _, step := range double.byTier(trial.Steps) {
		key := ledger.Key{Profile: step.Profile, Unit: step.Unit}
		double.assess()
		u, listed := double.units[key]
		if !listed || u.Spec != nil && u.Spec.Hold != nil && !u.Inputs.Leaving || u.pair.Revision == nil {
			continue
		}
		r := &run{Actor: double, key: key, foretold: new([]wire.OwnedObject), task: double.newTask(key, u.pair.Revision, u.Spec, u.pair.Job.View)}
		r.task.Books, r.task.Inputs, r.task.Withdrawal = r, u.Inputs, u.pair.Job.IsLeaving()
		r.task.Inputs.DryRun = true
		r.ctx, r.cancel = context.WithCancel(ctx)
		if err := r.task.Foretell(r.ctx, step); err != nil {
			step.Failure = shorten(err.Error())
		}
		// The steps after it meet what it would hold by then.
		r.Note(func(o *wire.Outcome) { o.Objects = ledger.Merge(o.Objects, *r.foretold, true) })
		r.rest()
		r.cancel()
	}
	return trial.Steps, ctx.Err()
}

// byTier puts first the steps that would win a conflict.
func (a *Actor) byTier(steps []contract.Step) []*contract.Step {
	tier := func(step *contract.Step) int32 {
		if u, listed := a.units[ledger.Key{Profile: step.Profile, Unit: step.Unit}]; listed && u.pair.Revision != nil {
			return u.pair.Revision.Tier
		}
		return 0
	}
	ordered := make([]*contract.Step, len(steps))
	for i := range steps {
		ordered[i] = &steps[i]
	}
	slices.SortStableFunc(ordered, func(x, y *contract.Step) int { return cmp.Compare(tier(x), tier(y)) })
	return ordered
}

// double is an actor that never runs, with a copy of the record and a writer that stores nothing.
func (a *Actor) double(plan wire.Plan) (*Actor, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.verified || a.report.Incarnation != plan.Incarnation {
		return nil, errors.New("the cluster does not answer")
	}
	if err := a.awaken(); err != nil {
		return nil, err
	}
	defer a.poke() // So that it falls asleep again.
	shared := Shared{
		Settings: a.Settings, bus: a.bus, writer: bus.NewWriter(a.bus, a.log, ""), logger: a.logger,
		twinWants: a.twinWants, content: a.content, revisions: a.revisions, lease: a.lease, busy: a.busy, computing: a.computing, jams: a.jams,
	}
	double := &Actor{
		Shared: &shared, key: a.key, log: a.log, client: a.client, management: a.management, adopted: a.adopted,
		ownBusy: a.ownBusy, ownComputing: a.ownComputing, outcomes: progress.Outcomes{}, report: a.report, assessment: assessment{stale: true},
	}
	double.callProbe = a.callProbe
	double.report.Returned = maps.Clone(a.report.Returned) // The actor's next probe may add to it.
	for profile, units := range a.outcomes {
		double.outcomes[profile] = maps.Clone(units)
	}
	return double, nil
}
