package progress

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// gate is what keeps a unit from its turn. The zero value is open.
type gate struct {
	state   api.State
	message string
}

func pending(format string, args ...any) gate {
	return gate{api.StatePending, fmt.Sprintf(format, args...)}
}

func blocked(format string, args ...any) gate {
	return gate{api.StateBlocked, fmt.Sprintf(format, args...)}
}

var awaitingSlot = pending("waits for its turn under maxUpdate")

// approvalGate is closed while a job's removals wait for approval.
func approvalGate(job *wire.Job) gate {
	if job.AwaitsApprovalSince == 0 {
		return gate{}
	}
	return blocked("its removal is part of a mass removal, and is held until `tender approve`")
}

// Obstacle says why the cluster as a whole takes no work, or "" if it does.
func (f Facts) Obstacle() string {
	switch {
	case f.Plan.Paused != "":
		return f.Plan.Paused
	case f.Plan.Access.Problem != "":
		return f.Plan.Access.Problem
	case f.Unserved:
		return NoWorker(f.Plan.Shard)
	case f.Report == nil || f.Report.Incarnation != f.Plan.Incarnation:
		return "no deployer has reported on the cluster yet"
	case !f.Report.Connection.Reachable && f.Report.Connection.CheckFailed:
		return "the cluster is not ready: " + f.Report.Connection.Message
	case !f.Report.Connection.Reachable && f.Report.Connection.Message != "":
		return "the cluster is unreachable: " + f.Report.Connection.Message
	case !f.Report.Connection.Reachable || !f.Plan.Probed:
		return "the cluster has not been probed yet"
	case f.Plan.AwaitsComparison(f.Report) && f.Report.ComparisonFailure != "":
		return "the cluster cannot be compared with the restored backup: " + f.Report.ComparisonFailure
	case f.Plan.AwaitsComparison(f.Report):
		return "the cluster is being compared with the restored backup"
	}
	return ""
}

// NoWorker says that a shard has no worker, and how to start one.
func NoWorker(shard api.Shard) string {
	if shard == api.DefaultShard {
		return "the shard default has no worker; start one with `tender run deployer`"
	}
	return fmt.Sprintf("the shard %s has no worker; start one with `tender run deployer --shard-key %[1]s`", shard)
}

// jobGate is closed by anything that stops a whole job, other than its dependencies.
func (f Facts) jobGate(pair *Pair) gate {
	switch reason := cmp.Or(pair.Job.Paused, f.Obstacle()); {
	case reason != "":
		return gate{api.StatePending, reason}
	case pair.Job.Phase == wire.Parked || f.Report.Returns(pair.Job):
		return awaitingSlot
	case pair.LacksRevision():
		return pending("the store has not given the profile's revision %.12s", pair.Job.Revision)
	}
	return gate{}
}

// assessStaying works out a pair whose job is not leaving. Order is closed while a prerequisite is not ready.
func (f *jobFacts) assessStaying(pair *Pair, order gate) {
	job := pair.Job
	closed := cmp.Or(f.jobGate(pair), order)
	if pair.Missing || pair.LacksRoles {
		closed = order
	}
	if pair.Revision != nil {
		pair.Units = slices.Grow(pair.Units, len(pair.Revision.Units))
		for i := range pair.Revision.Units {
			spec := &pair.Revision.Units[i]
			inputs := wire.Inputs{Unit: spec.Digest, Redeploy: job.Redeploy, DryRun: job.DryRun}
			if spec.Templated {
				inputs.View = job.View
			}
			pair.Units = append(pair.Units, f.unit(pair, spec.ID, spec, inputs))
		}
		takeTurns(pair.Units, pair.Revision, closed)
		for i := range pair.Units {
			// A listed unit that is now to uninstall, or has lost its content, removes as much as a dropped unit.
			u := &pair.Units[i]
			removes := !u.Spec.Deploys() && u.Outcome != nil && len(u.Outcome.Objects) > 0
			if removes && u.Turn && job.AwaitsApprovalSince != 0 {
				u.Turn = false
				u.admit(approvalGate(job))
			}
		}
		dropped := f.leftovers(pair, wire.Inputs{Leaving: true, DryRun: job.DryRun})
		for i := range dropped {
			dropped[i].admit(cmp.Or(approvalGate(job), closed, awaitSuccessors(dropped[i].ID.Feature, pair.Units)))
		}
		pair.Units = append(pair.Units, dropped...)
	}
	f.sumUp(pair, api.StateProvisioned)
	switch {
	case pair.Missing, pair.LacksRoles:
		pair.waitWithUnits(order)
	case job.AwaitsSlot():
		pair.waitWithUnits(cmp.Or(f.jobGate(pair), awaitingSlot))
	case pair.Revision == nil:
		pair.wait(cmp.Or(closed, pending("has no revision yet")))
	case len(pair.Units) == 0 && order != gate{}:
		pair.wait(order)
	case job.DryRun:
		pair.State = Worse(pair.State, api.StatePending)
	}
	pair.Ready = pair.Deployed && !job.DryRun && pair.WaitsFor == api.Key{} && !pair.LacksRoles
}

// awaitSuccessors keeps a unit that was dropped from a feature's list until the units still in that list have been tried.
func awaitSuccessors(feature api.Feature, wanted []Unit) gate {
	for i := range wanted {
		switch u := &wanted[i]; {
		case u.ID.Feature != feature || u.Done:
		case u.Spec.Checks != nil:
			if u.ID.Name == wire.PreDeployChecks {
				return blocked("waits for %s", u.ID.Name)
			}
		case u.Spec.Hold != nil && u.Spec.Hold.Unnamed:
			return blocked("is kept while %s has no name, since the two may be the same", u.ID.Name)
		case !u.failing() && u.Status.State != api.StateBlocked:
			return pending("is removed after %s", u.ID.Name)
		}
	}
	return gate{}
}

// leftovers returns the units that have a record and are not among the pair's units yet.
func (f *jobFacts) leftovers(pair *Pair, inputs wire.Inputs) (units []Unit) {
	var ids []api.UnitID
	for id, outcome := range f.recorded {
		if outcome.Incarnation == f.Plan.Incarnation && !slices.ContainsFunc(pair.Units, func(u Unit) bool { return u.ID == id }) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, api.UnitID.Compare)
	for _, id := range ids {
		units = append(units, f.unit(pair, id, nil, inputs))
	}
	return units
}

// sumUp derives the pair's state from its units'.
func (f Facts) sumUp(pair *Pair, best api.State) {
	pair.State, pair.Done, pair.Deployed = best, true, true
	for i := range pair.Units {
		u := &pair.Units[i]
		if u.Finished() {
			continue
		}
		pair.State, pair.Done = Worse(pair.State, u.Status.State), false
		pair.Deployed = pair.Deployed && (u.Done || u.Inputs.Leaving && len(u.Requests) > 0)
		pair.Failing = pair.Failing || u.failing()
		pair.Diverged = pair.Diverged || u.Diverged
	}
	// Until the deployer has the plan, it may still be working towards the plan before, whatever its outcomes say.
	takenUp := f.Report != nil && f.Report.Plan >= pair.Job.Generation && !f.Plan.AwaitsComparison(f.Report)
	if pair.Deployed && !takenUp {
		pair.wait(cmp.Or(f.jobGate(pair), pending("no deployer has taken the change up yet")))
	}
}

// waitWithUnits is for a wait that may be long. It shows on the finished units too, since more is wanted of them.
func (p *Pair) waitWithUnits(closed gate) {
	p.wait(closed)
	for i := range p.Units {
		if u := &p.Units[i]; u.Finished() {
			u.Unsettled, u.Status.State, u.Status.Message = true, closed.state, closed.message
		}
	}
}

// wait makes the pair not done, for a reason that is no single unit's.
func (p *Pair) wait(closed gate) {
	p.State, p.Message = Worse(p.State, closed.state), closed.message
	p.Done, p.Deployed = false, false
}
