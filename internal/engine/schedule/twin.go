package schedule

import (
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/api"
)

// TwinUnit is one unit of a twin, which is another registration of the same API server.
type TwinUnit struct {
	// Render, if not nil, is to be rendered, since the unit is not deployed as the twin's plan says.
	Render *Target
	// Recorded are the objects on the unit's record that it has not given up.
	Recorded []api.ObjectID
	// KeepsRecorded says that those count as wanted even beside what is rendered. They always do if that fails.
	KeepsRecorded bool
}

// TwinUnits says what a twin wants, or how to find that out.
func TwinUnits(plan Plan, outcomes progress.Outcomes) (units []TwinUnit) {
	pairs := progress.Assess(progress.Facts{Plan: plan.Plan, Outcomes: outcomes, Revision: plan.Revision})
	for u := range unitsOf(pairs) {
		job := u.Pair.Job
		keeps := job.DryRun || job.AwaitsApprovalSince != 0 || job.IsLeaving() && job.LeaveInPlace
		if u.ID.DeploymentType() == api.DeploymentLocal || u.Inputs.Leaving && !keeps {
			continue
		}
		unit := TwinUnit{Recorded: recordedWants(u), KeepsRecorded: true}
		if !u.Done && !u.Inputs.Leaving && !job.DryRun {
			unit.Render, unit.KeepsRecorded = new(u.Target()), keeps
		}
		units = append(units, unit)
	}
	for i := range plan.Jobs {
		for _, t := range upcoming(plan, &plan.Jobs[i]) {
			if t.Unit.DeploymentType() != api.DeploymentLocal {
				units = append(units, TwinUnit{Render: &t})
			}
		}
	}
	return units
}

func recordedWants(u Unit) (objects []api.ObjectID) {
	uninstalls := u.Spec != nil && u.Spec.Release != nil && u.Spec.Release.Uninstall
	if u.Outcome == nil || uninstalls {
		return nil
	}
	for _, object := range u.Outcome.Objects {
		if !object.Stale {
			objects = append(objects, object.ObjectID)
		}
	}
	return objects
}

// distrustForTwins has units run again whose objects a twin may delete. A twin goes by this cluster's plan, and not by how
// far its work has come. Say that both drop an object, and the twin deletes it while this cluster is paused. If the edit
// is then undone, the record would say that the unit is deployed as wanted.
//
// It must come before the report names the new plan.
func (c *Cluster) distrustForTwins() {
	plan := c.Plan
	if !plan.Twinned || plan.AwaitsComparison(&c.report) {
		return
	}
	missedPlans := plan.Version-plan.Skipped > c.report.Plan+1
	var distrusted []ledger.Key
	for u := range c.AllUnits() {
		// A twin leaves alone what is on the record of a unit that is in DryRun or cannot be rendered.
		if u.Outcome == nil || len(u.Outcome.Objects) == 0 || u.Inputs.DryRun || u.HasHold() || u.Outcome.Changed != "" {
			continue
		}
		if !u.Current() || missedPlans && u.Pair.Job.Generation > c.report.Plan {
			distrusted = append(distrusted, u.Key())
		}
	}
	for _, key := range distrusted {
		c.Enter(key, record.Outdated{})
	}
}
