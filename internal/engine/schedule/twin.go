package schedule

import (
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
