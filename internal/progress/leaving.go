package progress

import (
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// removalOrder has Helm last, since a profile's plain objects are often instances of its charts' CRDs.
var removalOrder = []api.Feature{api.FeatureKustomize, api.FeatureResources, api.FeatureHelm}

func (f *jobFacts) assessLeaving(pair *Pair, neededBy api.Key) {
	job := pair.Job
	revision := cmp.Or(pair.Revision, &wire.Revision{})
	inputs := wire.Inputs{Leaving: true, LeaveInPlace: job.LeaveInPlace, DryRun: job.DryRun}
	recorded := slices.DeleteFunc(f.leftovers(pair, inputs), func(u Unit) bool { return len(u.Outcome.Objects) == 0 })
	position := func(u Unit) int {
		return slices.IndexFunc(revision.Units, func(spec wire.Unit) bool { return spec.ID == u.ID })
	}
	slices.SortStableFunc(recorded, func(a, b Unit) int { return position(b) - position(a) })

	var before, removals, after []Unit
	for _, feature := range removalOrder {
		first := len(removals)
		for _, u := range recorded {
			if u.ID.Feature != feature {
				continue
			}
			if at := position(u); at >= 0 {
				u.Spec = &revision.Units[at]
			}
			removals = append(removals, u)
		}
		if job.LeaveInPlace || job.DryRun {
			continue
		}
		if len(removals) > first {
			before = append(before, f.deleteChecks(pair, api.UnitID{Feature: feature, Name: wire.PreDeleteChecks}, revision.PreDeleteChecks)...)
		}
		if slices.ContainsFunc(revision.Units, func(spec wire.Unit) bool { return spec.ID.Feature == feature }) {
			after = append(after, f.deleteChecks(pair, api.UnitID{Feature: feature, Name: wire.PostDeleteChecks}, revision.PostDeleteChecks)...)
		}
	}
	pair.Units = slices.Concat(before, removals, after)

	closed := cmp.Or(approvalGate(job), f.jobGate(pair))
	// The pair waits even if it has nothing to remove. Otherwise its own prerequisites would leave ahead of the dependent.
	if neededBy != (api.Key{}) && !job.DryRun {
		pair.WaitsFor, closed = neededBy, cmp.Or(closed, stayingFor(job, neededBy))
	}
	stays := closed
	var volumes gate
	for i := range pair.Units {
		u := &pair.Units[i]
		if u.Spec != nil && u.Spec.Checks != nil {
			closed = cmp.Or(closed, volumes)
		}
		u.admit(closed)
		switch {
		case u.Done || closed != gate{} || job.DryRun:
		case u.awaitsOnlyVolumes():
			// The units after this one go on. The checks that all is gone wait for its volumes.
			volumes = blocked("waits for the volumes of %s", u.ID.Name)
		case u.failing():
			closed = blocked("waits for %s, which has failed", u.ID.Name)
		default:
			closed = pending("waits for %s", u.ID.Name)
		}
	}
	f.sumUp(pair, api.StateRemoved)
	switch {
	case pair.LacksRevision():
		pair.wait(f.jobGate(pair))
	case pair.WaitsFor != api.Key{} && pair.Done:
		pair.wait(stays)
	case job.DryRun && len(pair.Units) > 0:
		pair.State = Worse(pair.State, api.StatePending)
	}
}

func stayingFor(job *wire.Job, neededBy api.Key) gate {
	if job.RolesOf.IsZero() {
		return blocked("stays while %s depends on it", neededBy)
	}
	return blocked("the roles of the tenant %s stay until its %s has left the cluster, since only they can remove it", job.RolesOf, neededBy)
}

// deleteChecks makes a unit of a feature's checks, if it has any. A pass counts for this withdrawal only.
func (f *jobFacts) deleteChecks(pair *Pair, id api.UnitID, all []api.Check) []Unit {
	checks := wire.ChecksOf(all, id.Feature)
	if len(checks) == 0 {
		return nil
	}
	inputs := wire.Inputs{Leaving: true, Unit: wire.DigestOf(pair.Job.Generation)}
	return []Unit{f.unit(pair, id, &wire.Unit{ID: id, Checks: checks}, inputs)}
}
