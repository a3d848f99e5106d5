package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Preview adds to each step of a request what a dry run finds, under the request's plan. The cluster's own work goes on
// meanwhile, and nothing is recorded.
func (c *Cluster) Preview(ctx context.Context, request wire.DryRunRequest) ([]contract.Step, error) {
	current := c.State.LockAsleep()
	inForce, answers := current.Plan, current.Connection.Verified && !current.Replaces(&request.Plan)
	c.State.Unlock()
	if !answers {
		return nil, errors.New("the cluster does not answer")
	}
	plan, err := c.Content.Resolve(ctx, &request.Plan, inForce)
	if err != nil {
		return nil, fmt.Errorf("the worker cannot read the plan: %w", err)
	}
	// The copy uses the cluster's own clients and slots.
	copied := *c
	copied.State, copied.Slots = c.State.Copy(plan), c.Slots.WithoutTurn()
	copied.review = request.Review != nil
	for _, i := range byTier(request.Steps, plan) {
		step := &request.Steps[i]
		twinPlans := request.Twins
		if step.Unit.DeploymentType() == api.DeploymentLocal {
			twinPlans = request.Management
		}
		if copied.review {
			copied.reviewStep(ctx, step, request.Review.Baselines[i], twinPlans)
		} else {
			copied.previewStep(ctx, step, twinPlans)
		}
	}
	return request.Steps, ctx.Err()
}

// byTier orders the steps' indexes, with first those that would win a conflict.
func byTier(steps []contract.Step, plan schedule.Plan) []int {
	tiers := map[api.Key]int32{}
	for i := range plan.Jobs {
		if revision := plan.Revision(plan.Jobs[i].Revision); revision != nil {
			tiers[plan.Jobs[i].Profile] = revision.Tier
		}
	}
	ordered := make([]int, len(steps))
	for i := range steps {
		ordered[i] = i
	}
	slices.SortStableFunc(ordered, func(a, b int) int { return cmp.Compare(tiers[steps[a].Profile], tiers[steps[b].Profile]) })
	return ordered
}

func (c *Cluster) previewStep(ctx context.Context, step *contract.Step, twinPlans map[api.Key]api.Digest) {
	scheduled := c.State.Lock().DryRun(ledger.Key{Profile: step.Profile, Unit: step.Unit})
	c.State.Unlock()
	if scheduled == nil {
		return
	}
	d := &dryRunner{task: c.newTask(ctx, scheduled, twinPlans), releaseDetails: true}
	defer d.attempt.ticket.Release()
	if err := d.screen.guard(ctx, func(ctx context.Context) error { return d.fill(ctx, step) }); err != nil {
		step.Failure = record.Shorten(err.Error())
	}
}

// fill makes the dry run of one step, and puts it into the form that `tender plan` prints.
func (d *dryRunner) fill(ctx context.Context, step *contract.Step) error {
	if d.unit.client == nil {
		return errNoManagement
	}
	if outcome := d.attempt.outcome(); d.staysChanged(ctx, outcome) {
		step.Note = progress.DescribeChanged(outcome.Changed)
		return nil
	}
	found, err := d.run(ctx)
	d.attempt.enter(record.Gained(found.gained))
	step.Hooks = found.hooks
	if found.release != nil {
		noteVersions(step, d.attempt.outcome(), found.release.ChartVersion)
	}
	for _, w := range found.writes {
		if w.Action == api.ActionCreate {
			// This leaves out what the server would add, which differs from cluster to cluster and is not the change's doing.
			w.Message = apply.Creation(w.wanted, d.screen.forDiff(ctx, w.wanted))
		}
		if w.Action != api.ActionNone {
			step.Objects = append(step.Objects, w.ObjectStep)
		}
	}
	addDeletions(step, found.deletions)
	return err
}

// noteVersions adds what the planner does not know: the version that runs, and that of a chart in a repository's tree.
func noteVersions(step *contract.Step, outcome *wire.Outcome, wanted string) {
	if step.Chart == nil {
		return
	}
	step.Chart.To = cmp.Or(step.Chart.To, wanted)
	// A chart may spell its version otherwise than its index.
	if running := outcome.Release; running != nil && strings.TrimPrefix(running.Version, "v") != strings.TrimPrefix(step.Chart.From, "v") {
		step.Chart.From = running.Version
	}
}

func addDeletions(step *contract.Step, deletions []ledger.Step) {
	for _, deletion := range deletions {
		step.Major = step.Major || deletion.NeedsPermit
		switch {
		case deletion.Action == ledger.Leave:
			step.Objects = append(step.Objects, contract.ObjectStep{ObjectID: deletion.ObjectID, Action: contract.ActionLeave, Message: deletion.Reason})
		case deletion.Goes() && !deletion.IsRelease():
			step.Objects = append(step.Objects, deletionStep(deletion, api.ActionDelete))
		}
	}
}

// staysChanged reports whether an attempt would leave a release as others have changed it, since nothing new is asked of it.
func (d *dryRunner) staysChanged(ctx context.Context, outcome *wire.Outcome) bool {
	u := d.unit
	if outcome.Changed == "" || u.Inputs.Leaving || !u.Spec.Deploys() || u.Revision.RepairDrift {
		return false
	}
	release, err := u.wantedRelease(ctx, outcome.Release)
	return err == nil && u.isDeployed(release, outcome)
}
