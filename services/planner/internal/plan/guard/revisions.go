package guard

import (
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// Revisions compares the revisions of jobs, to find the add-ons that a job loses.
type Revisions struct {
	load func(api.Digest) *wire.Revision
	// loaded lasts for one round of planning, or one question.
	loaded map[api.Digest]*wire.Revision
}

// Units lists those of a revision. The empty digest has none.
func (r *Revisions) Units(digest api.Digest) []wire.Unit {
	if digest != "" && r.loaded[digest] == nil {
		r.loaded[digest] = r.load(digest)
	}
	return cmp.Or(r.loaded[digest], &wire.Revision{}).Units
}

// WantedUnits lists the units that a job is on its way to. A leaving job has none.
func (r *Revisions) WantedUnits(job *wire.Job) []wire.Unit {
	if job.IsLeaving() {
		return nil
	}
	return r.Units(state.Target(job))
}

// deployed lists the revisions whose add-ons a job has not been cleared to remove, latest first.
func deployed(job *wire.Job) []api.Digest {
	target := state.Target(job)
	if job.DryRun || job.IsLeaving() || target == "" || slices.Contains(job.Kept, target) {
		return job.Kept
	}
	return append([]api.Digest{target}, job.Kept...)
}

// DeployedUnits lists the units that a job has not been cleared to remove, each as its latest revision has it.
func (r *Revisions) DeployedUnits(job *wire.Job) (units []wire.Unit) {
	for _, digest := range deployed(job) {
		later := units
		for _, unit := range r.Units(digest) {
			if !slices.ContainsFunc(later, func(u wire.Unit) bool { return u.ID == unit.ID }) {
				units = append(units, unit)
			}
		}
	}
	return units
}

// Wanted reports whether some job of one owner wants a unit on a cluster. Nobody takes a unit over from another owner.
type Wanted func(api.Tenant, api.UnitID) bool

type ownedUnit struct {
	owner api.Tenant
	id    api.UnitID
}

func nothingWanted(api.Tenant, api.UnitID) bool { return false }

// WantedBy loads the jobs' revisions only when it is first asked, which for most plans is never.
func (r *Revisions) WantedBy(jobs []wire.Job) Wanted {
	var wanted map[ownedUnit]bool
	return func(owner api.Tenant, id api.UnitID) bool {
		if wanted != nil {
			return wanted[ownedUnit{owner, id}]
		}
		wanted = map[ownedUnit]bool{}
		for i := range jobs {
			if jobs[i].DryRun {
				continue
			}
			for _, unit := range r.WantedUnits(&jobs[i]) {
				if unit.Deploys() {
					wanted[ownedUnit{jobs[i].Tenant, unit.ID}] = true
				}
			}
		}
		return wanted[ownedUnit{owner, id}]
	}
}

// losses lists the add-ons of a revision that a job no longer wants, and that no other job on the cluster wants either.
func (r *Revisions) losses(from api.Digest, job *wire.Job, wanted Wanted) (lost []api.UnitID) {
	now := r.WantedUnits(job)
	for _, unit := range r.Units(from) {
		// A unit whose name cannot be rendered may be any unit of its feature.
		stays := slices.ContainsFunc(now, func(u wire.Unit) bool { return u.ID.Feature == unit.ID.Feature && u.Unnamed() })
		if at := slices.IndexFunc(now, func(u wire.Unit) bool { return u.ID == unit.ID }); at >= 0 {
			stays = now[at].Deploys()
		}
		if unit.Deploys() && !unit.Unnamed() && !stays && !wanted(job.Tenant, unit.ID) {
			lost = append(lost, unit.ID)
		}
	}
	return lost
}

// allLosses lists the losses of all a job's kept revisions. It may list an add-on more than once.
func (r *Revisions) allLosses(job *wire.Job, wanted Wanted) (lost []api.UnitID) {
	for _, from := range job.Kept {
		lost = append(lost, r.losses(from, job, wanted)...)
	}
	return lost
}

// withNewContent has the owners of the jobs that are on their way to a unit which the cluster's last jobs did not have.
func (r *Revisions) withNewContent(jobs, last []wire.Job) map[api.Tenant]bool {
	before := map[api.Digest]bool{}
	for i := range last {
		for _, unit := range r.DeployedUnits(&last[i]) {
			before[unit.Digest] = true
		}
	}
	isNew := func(unit wire.Unit) bool {
		return isFetching(unit) || unit.Hold == nil && unit.Deploys() && !before[unit.Digest]
	}
	owners := map[api.Tenant]bool{}
	for job, old := range state.Pairs(jobs, last) {
		if !owners[job.Tenant] && !job.DryRun && !sameTarget(job, old) && slices.ContainsFunc(r.WantedUnits(job), isNew) {
			owners[job.Tenant] = true
		}
	}
	return owners
}

func isFetching(unit wire.Unit) bool { return unit.Hold != nil && unit.Hold.State == api.StatePending }

// onlyFetched reports whether a revision differs from the last in nothing but content that was being fetched for it.
func (r *Revisions) onlyFetched(last, next api.Digest) bool {
	fetched := false
	for _, unit := range r.Units(last) {
		switch {
		case isFetching(unit):
			fetched = true
		case unit.Checks != nil:
		case !slices.ContainsFunc(r.Units(next), func(u wire.Unit) bool { return u.ID == unit.ID && u.Digest == unit.Digest }):
			return false
		}
	}
	return fetched
}

// sameTarget reports whether two jobs are on their way to the same thing.
func sameTarget(a, b *wire.Job) bool {
	return state.Target(a) == state.Target(b) && state.TargetView(a) == state.TargetView(b) && a.IsLeaving() == b.IsLeaving() && a.DryRun == b.DryRun
}
