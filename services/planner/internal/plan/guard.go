package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// removalWindow is how long a cluster counts against the limit after it lost an add-on.
const removalWindow = 10 * time.Minute

// smallFleet is the fewest clusters on which a profile's losing everywhere is a mass removal.
const smallFleet = 3

// unjudged marks a removal as held until all the clusters of a Replan are drafted and can be counted.
const unjudged api.ChangeNumber = math.MaxUint64

// widened marks, until then, a held removal that has come to take more. No earlier approval may cover that.
const widened = unjudged - 1

// Guard holds removals that would reach too many clusters.
type Guard struct {
	// Limit is how many clusters may lose add-ons within ten minutes with no approval. A negative one holds nothing.
	Limit int
	// Revision returns a revision that a plan names or has named.
	Revision func(api.Digest) *wire.Revision
}

// guard is a Guard with what it has counted.
type guard struct {
	Guard
	// withdrew has the clusters that may have lost something within the window, and holding those with a held removal.
	withdrew map[api.Key]time.Time
	holding  map[api.Key]bool

	// These last for one Replan.
	approvals []contract.Approval
	revisions map[api.Digest]*wire.Revision
}

func (g *guard) note(cluster api.Key, plan *wire.Plan) {
	delete(g.holding, cluster)
	if plan != nil && slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return job.AwaitsApprovalSince != 0 || len(job.MassRemovals) > 0 }) {
		g.holding[cluster] = true
	}
}

func (g *guard) revision(digest api.Digest) *wire.Revision {
	if digest != "" && g.revisions[digest] == nil {
		g.revisions[digest] = g.Revision(digest)
	}
	return cmp.Or(g.revisions[digest], &wire.Revision{})
}

// target is the revision that a job is on its way to.
func target(job *wire.Job) api.Digest { return cmp.Or(job.Next, job.Revision) }

// deployed lists the revisions whose add-ons a job has not been cleared to remove, from the latest.
func deployed(job *wire.Job) []api.Digest {
	if job.DryRun || job.IsLeaving() || target(job) == "" || slices.Contains(job.Kept, target(job)) {
		return job.Kept
	}
	return append([]api.Digest{target(job)}, job.Kept...)
}

// units lists those of some revisions. Of two with one ID it has the first.
func (g *guard) units(revisions []api.Digest) (units []wire.Unit) {
	for _, digest := range revisions {
		earlier := units
		for _, unit := range g.revision(digest).Units {
			if !slices.ContainsFunc(earlier, func(u wire.Unit) bool { return u.ID == unit.ID }) {
				units = append(units, unit)
			}
		}
	}
	return units
}

// losses lists the add-ons of a revision that a job no longer wants, and no other job on the cluster wants either.
func (g *guard) losses(from api.Digest, job *wire.Job, wanted func() map[api.UnitID]bool) (lost []api.UnitID) {
	var now []wire.Unit
	if !job.IsLeaving() {
		now = g.revision(target(job)).Units
	}
	for _, unit := range g.revision(from).Units {
		stays := slices.ContainsFunc(now, func(u wire.Unit) bool { return u.ID.Feature == unit.ID.Feature && u.Unnamed() })
		if at := slices.IndexFunc(now, func(u wire.Unit) bool { return u.ID == unit.ID }); at >= 0 {
			stays = now[at].Deploys()
		}
		if unit.Deploys() && !unit.Unnamed() && !stays && !wanted()[unit.ID] {
			lost = append(lost, unit.ID)
		}
	}
	return lost
}

// wantedBy returns a function for the add-ons that some job wants. It is seldom called, and works only once.
func (g *guard) wantedBy(jobs []wire.Job) func() map[api.UnitID]bool {
	var wanted map[api.UnitID]bool
	return func() map[api.UnitID]bool {
		if wanted != nil {
			return wanted
		}
		wanted = map[api.UnitID]bool{}
		for i := range jobs {
			if job := &jobs[i]; !job.IsLeaving() && !job.DryRun {
				for _, unit := range g.revision(target(job)).Units {
					wanted[unit.ID] = wanted[unit.ID] || unit.Deploys()
				}
			}
		}
		return wanted
	}
}

// withhold marks each job of a draft that takes an add-on off the cluster.
func (g *guard) withhold(cluster api.Key, jobs []wire.Job, last map[api.Key]wire.Job) {
	wanted := g.wantedBy(jobs)
	for i := range jobs {
		job, old := &jobs[i], last[jobs[i].Profile]
		if job.DryRun || job.IsLeaving() && job.LeaveInPlace {
			job.Kept = deployed(&old)
			continue
		}
		losing := false
		for _, from := range deployed(&old) {
			switch {
			case !job.IsLeaving() && from == target(job):
			case len(g.losses(from, job, wanted)) > 0:
				job.Kept, losing = append(job.Kept, from), true
			case len(g.losses(from, job, nothingWanted)) > 0:
				job.Kept = append(job.Kept, from) // Its heir may go before it has taken over, and this job would then remove it.
			case !job.IsLeaving() && slices.ContainsFunc(g.revision(target(job)).Units, wire.Unit.Unnamed):
				job.Kept = append(job.Kept, from) // What it drops shows only once every unit has its name.
			}
		}
		switch {
		case !losing:
			continue
		case old.AwaitsApprovalSince == 0 && g.mayPassOver(g.allLosses(job, wanted), jobs, last):
			job.Kept = nil
			continue
		case old.IsLeaving() && job.IsLeaving() && job.Consent != nil && job.Consent.Change > old.AwaitsApprovalSince && old.AwaitsApprovalSince != 0:
			g.release(job, wanted)
			continue
		case old.AwaitsApprovalSince != 0 && g.takesMore(job, &old, wanted, g.wantedBy(slices.Collect(maps.Values(last)))):
			job.AwaitsApprovalSince = widened
		case slices.ContainsFunc(g.approvals, func(a contract.Approval) bool { return approves(a, cluster, &old) }):
			g.release(job, wanted)
			continue
		default:
			job.AwaitsApprovalSince = cmp.Or(old.AwaitsApprovalSince, unjudged)
		}
		// Undoing the change must leave a OneTime job as it was.
		job.Pinned = job.Pinned || job.IsLeaving() && old.Pinned
	}
}

func nothingWanted() map[api.UnitID]bool { return nil }

// allLosses may list an add-on more than once.
func (g *guard) allLosses(job *wire.Job, wanted func() map[api.UnitID]bool) (lost []api.UnitID) {
	for _, from := range job.Kept {
		lost = append(lost, g.losses(from, job, wanted)...)
	}
	return lost
}

func (g *guard) takesMore(job, old *wire.Job, wanted, wantedBefore func() map[api.UnitID]bool) bool {
	before := g.allLosses(old, wantedBefore)
	return slices.ContainsFunc(g.allLosses(job, wanted), func(id api.UnitID) bool { return !slices.Contains(before, id) })
}

func approves(a contract.Approval, cluster api.Key, job *wire.Job) bool {
	return job.AwaitsApprovalSince != 0 && a.Covers(job.Profile, cluster) && (a.Through == 0 || job.AwaitsApprovalSince <= a.Through)
}

// mayPassOver reports whether other units on the cluster may take over all that a job loses. Only the worker can tell,
// so it is left to ask. A release is uninstalled whoever gets its objects.
func (g *guard) mayPassOver(lost []api.UnitID, jobs []wire.Job, last map[api.Key]wire.Job) bool {
	if slices.ContainsFunc(lost, func(id api.UnitID) bool { return id.Feature == api.FeatureHelm }) {
		return false
	}
	before := map[api.Digest]bool{}
	for _, old := range last {
		for _, unit := range g.units(deployed(&old)) {
			before[unit.Digest] = true
		}
	}
	for i := range jobs {
		job, old := &jobs[i], last[jobs[i].Profile]
		if job.IsLeaving() || job.DryRun || sameWish(job, &old) {
			continue
		}
		for _, unit := range g.revision(target(job)).Units {
			fetching := unit.Hold != nil && unit.Hold.State == api.StatePending
			if fetching || unit.Hold == nil && unit.Deploys() && !before[unit.Digest] {
				return true
			}
		}
	}
	return false
}

// release lets a job remove the add-ons that it has lost, without its worker asking again.
func (g *guard) release(job *wire.Job, wanted func() map[api.UnitID]bool) {
	job.Consent = widen(job.Consent, wire.Consent{Units: g.allLosses(job, wanted)})
	job.AwaitsApprovalSince, job.Kept = 0, nil
}

// counted returns the clusters that count against the limit, with some more.
func (g *guard) counted(more map[api.Key]bool, now time.Time) map[api.Key]bool {
	maps.DeleteFunc(g.withdrew, func(_ api.Key, at time.Time) bool { return now.Sub(at) >= removalWindow })
	clusters := maps.Clone(g.holding)
	maps.Copy(clusters, more)
	for cluster := range g.withdrew {
		clusters[cluster] = true
	}
	return clusters
}

func (g *guard) exceeds(clusters int) bool { return g.Limit >= 0 && clusters > g.Limit }

func isUnjudged(job wire.Job) bool { return job.AwaitsApprovalSince >= widened }

// judge holds or releases, all together, the removals that are new in some drafts.
func (f *Fleet) judge(drafts []*wire.Plan, previous map[api.Key]*wire.Plan, now time.Time) (outcome Withdrawal) {
	g, approved := &f.guard, f.cause.Approves
	drafts = slices.DeleteFunc(drafts, func(plan *wire.Plan) bool { return !slices.ContainsFunc(plan.Jobs, isUnjudged) })
	outcome.Clusters = len(drafts)
	if len(drafts) == 0 {
		return outcome
	}
	mass := g.exceeds(len(g.counted(nil, now))) || g.Limit >= 0 && f.editEmpties(drafts, previous)
	for _, plan := range drafts {
		released, wanted := false, g.wantedBy(plan.Jobs)
		for i := range plan.Jobs {
			switch job := &plan.Jobs[i]; {
			case !isUnjudged(*job):
			// A change's approval covers what was held before it only if it would have removed that too.
			case mass && !approved, job.AwaitsApprovalSince == widened && (!approved || !job.IsLeaving()):
				job.AwaitsApprovalSince, outcome.Held = f.stored.Number(), true
			default:
				g.release(job, wanted)
				job.Pinned, released = job.Pinned && !job.IsLeaving(), true
			}
		}
		g.note(plan.Cluster, plan)
		if released && !approved {
			plan.Withdrew = now.UTC().Truncate(time.Second)
			g.withdrew[plan.Cluster] = plan.Withdrew
		}
	}
	return outcome
}

// editEmpties is the rule for small fleets: an edit of a profile takes add-ons off all its clusters, and they are three
// or more. Deleting the profile, or labelling its clusters, is no such edit.
func (f *Fleet) editEmpties(drafts []*wire.Plan, previous map[api.Key]*wire.Plan) bool {
	losing := map[api.Key]int{}
	for _, plan := range drafts {
		for i := range plan.Jobs {
			job := &plan.Jobs[i]
			if isUnjudged(*job) && f.profiles[job.Profile] != nil && (!job.IsLeaving() || f.edited[job.Profile] || isDropped(job.Profile, plan)) {
				losing[job.Profile]++
			}
		}
	}
	for profile, clusters := range losing {
		if clusters >= smallFleet && clusters >= f.clustersOf(profile, previous) {
			return true
		}
	}
	return false
}

// isDropped reports whether a profile leaves because another no longer depends on it.
func isDropped(profile api.Key, plan *wire.Plan) bool {
	return slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return slices.Contains(job.Formerly, profile) })
}

// clustersOf counts the clusters on which a profile was deployed before the Replan.
func (f *Fleet) clustersOf(profile api.Key, previous map[api.Key]*wire.Plan) (count int) {
	for cluster := range f.spreads[profile].concerned {
		plan, redrafted := previous[cluster]
		if !redrafted {
			plan = f.plans[cluster]
		}
		if plan != nil && slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return job.Profile == profile && !job.IsLeaving() && !job.DryRun }) {
			count++
		}
	}
	return count
}

// Withdrawal is what the guard made of one Replan.
type Withdrawal struct {
	// Clusters counts those that are to lose an add-on, and Held says that they wait for approval.
	Clusters int
	Held     bool
}
