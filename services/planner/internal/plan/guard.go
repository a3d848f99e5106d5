package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// removalWindow is how long a cluster counts against the limit after it lost an add-on.
const removalWindow = 10 * time.Minute

// unjudged marks a removal as held until all the clusters of a Replan are drafted and can be counted.
const unjudged wire.ChangeNumber = math.MaxUint64

// widened marks, until then, a held removal that has come to take more. No earlier approval may cover that.
const widened = unjudged - 1

// Guard holds removals that would reach too many clusters.
type Guard struct {
	// Limit is how many clusters may lose add-ons within ten minutes with no approval. A negative one holds nothing.
	Limit int
	// Revision returns a revision that a plan names or has named.
	Revision func(wire.Digest) *wire.Revision
}

// guard is a Guard with what it has counted.
type guard struct {
	Guard
	// withdrew has the clusters that may have lost something within the window, and holding those with a held removal.
	withdrew map[api.Key]time.Time
	holding  map[api.Key]bool

	// These last for one Replan.
	approvals []wire.Approval
	revisions map[wire.Digest]*wire.Revision
}

func (g *guard) note(cluster api.Key, plan *wire.Plan) {
	delete(g.holding, cluster)
	if plan != nil && slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return job.Withheld != 0 }) {
		g.holding[cluster] = true
	}
}

func (g *guard) revision(digest wire.Digest) *wire.Revision {
	if digest != "" && g.revisions[digest] == nil {
		g.revisions[digest] = g.Revision(digest)
	}
	return cmp.Or(g.revisions[digest], &wire.Revision{})
}

// target is the revision that a job is on its way to.
func target(job *wire.Job) wire.Digest { return cmp.Or(job.Next, job.Revision) }

// deployed lists the revisions whose add-ons a job has not been cleared to remove, from the latest.
func deployed(job *wire.Job) []wire.Digest {
	if job.DryRun || job.Leaving || target(job) == "" || slices.Contains(job.Kept, target(job)) {
		return job.Kept
	}
	return append([]wire.Digest{target(job)}, job.Kept...)
}

// units lists those of some revisions. Of two with one ID it has the first.
func (g *guard) units(revisions []wire.Digest) (units []wire.Unit) {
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
func (g *guard) losses(from wire.Digest, job *wire.Job, wanted func() map[wire.UnitID]bool) (lost []wire.UnitID) {
	var now []wire.Unit
	if !job.Leaving {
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
func (g *guard) wantedBy(jobs []wire.Job) func() map[wire.UnitID]bool {
	var wanted map[wire.UnitID]bool
	return func() map[wire.UnitID]bool {
		if wanted != nil {
			return wanted
		}
		wanted = map[wire.UnitID]bool{}
		for i := range jobs {
			if job := &jobs[i]; !job.Leaving && !job.DryRun {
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
		if job.DryRun || job.Leaving && job.LeaveInPlace {
			job.Kept = deployed(&old)
			continue
		}
		losing := false
		for _, from := range deployed(&old) {
			switch {
			case !job.Leaving && from == target(job):
			case len(g.losses(from, job, wanted)) > 0:
				job.Kept, losing = append(job.Kept, from), true
			case len(g.losses(from, job, nothingWanted)) > 0:
				job.Kept = append(job.Kept, from) // Its heir may go before it has taken over, and this job would then remove it.
			case !job.Leaving && slices.ContainsFunc(g.revision(target(job)).Units, wire.Unit.Unnamed):
				job.Kept = append(job.Kept, from) // What it drops shows only once every unit has its name.
			}
		}
		switch {
		case !losing:
			continue
		case old.Withheld != 0 && g.takesMore(job, &old, wanted, g.wantedBy(slices.Collect(maps.Values(last)))):
			job.Withheld = widened
		case slices.ContainsFunc(g.approvals, func(a wire.Approval) bool { return approves(a, cluster, &old) }):
			job.Kept = nil
			continue
		default:
			job.Withheld = cmp.Or(old.Withheld, unjudged)
		}
		// Undoing the change must leave a OneTime job as it was.
		job.Pinned = job.Pinned || job.Leaving && old.Pinned
	}
}

func nothingWanted() map[wire.UnitID]bool { return nil }

// allLosses may list an add-on more than once.
func (g *guard) allLosses(job *wire.Job, wanted func() map[wire.UnitID]bool) (lost []wire.UnitID) {
	for _, from := range job.Kept {
		lost = append(lost, g.losses(from, job, wanted)...)
	}
	return lost
}

func (g *guard) takesMore(job, old *wire.Job, wanted, wantedBefore func() map[wire.UnitID]bool) bool {
	before := g.allLosses(old, wantedBefore)
	return slices.ContainsFunc(g.allLosses(job, wanted), func(id wire.UnitID) bool { return !slices.Contains(before, id) })
}

func approves(a wire.Approval, cluster api.Key, job *wire.Job) bool {
	return job.Withheld != 0 && a.Covers(job.Profile, cluster) && (a.Through == 0 || job.Withheld <= a.Through)
}

// judge holds or releases, all together, the removals that are new in some drafts.
func (g *guard) judge(drafts []*wire.Plan, approved bool, change wire.ChangeNumber, now time.Time) (outcome Withdrawal) {
	drafts = slices.DeleteFunc(drafts, func(plan *wire.Plan) bool {
		return !slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return job.Withheld >= widened })
	})
	if outcome.Clusters = len(drafts); len(drafts) == 0 {
		return outcome
	}
	maps.DeleteFunc(g.withdrew, func(_ api.Key, at time.Time) bool { return now.Sub(at) >= removalWindow })
	count := len(g.holding)
	for cluster := range g.withdrew {
		if !g.holding[cluster] {
			count++
		}
	}
	over := !approved && g.Limit >= 0 && count > g.Limit
	for _, plan := range drafts {
		released := false
		for i := range plan.Jobs {
			switch job := &plan.Jobs[i]; {
			case job.Withheld < widened:
			// A change's approval covers what was held before it only if it would have removed that too.
			case over, job.Withheld == widened && (!approved || !job.Leaving):
				job.Withheld, outcome.Held = change, true
			default:
				job.Withheld, job.Kept, job.Pinned, released = 0, nil, job.Pinned && !job.Leaving, true
			}
		}
		if g.note(plan.Cluster, plan); released && !approved {
			plan.Withdrew = now.UTC().Truncate(time.Second)
			g.withdrew[plan.Cluster] = plan.Withdrew
		}
	}
	return outcome
}

// Withdrawal is what the guard made of one Replan.
type Withdrawal struct {
	// Clusters counts those that are to lose an add-on, and Held says that they wait for approval.
	Clusters int
	Held     bool
}

// mostExamples is how many clusters a held removal names.
const mostExamples = 5

// Removals lists the held removals that an approval would release.
func (f *Fleet) Removals(approval wire.Approval) wire.Removals {
	defer clear(f.guard.revisions)
	all := wire.Removals{Items: []wire.Removal{}}
	for cluster, plan := range f.plans {
		if plan.AwaitsSurvey(f.report(cluster)) && (approval.Cluster == api.Key{} || approval.Cluster == cluster) {
			all.Uncompared++
		}
	}
	for _, cluster := range slices.SortedFunc(maps.Keys(f.waiting()), api.Key.Compare) {
		jobs, counted := f.plans[cluster].Jobs, false
		wanted := f.guard.wantedBy(jobs)
		for i := range jobs {
			job, report := &jobs[i], f.surveyed(cluster)
			if approves(approval, cluster, job) {
				list(&all, cluster, wire.Removal{Profile: job.Profile, Change: job.Withheld, Units: f.guard.allLosses(job, wanted)})
				counted = true
			}
			if units := diverged(approval, report, job); len(units) > 0 {
				removal := wire.Removal{Profile: job.Profile, Change: report.Surveyed, Reason: units[0].Reason}
				for _, d := range units {
					removal.Units = append(removal.Units, d.Unit)
				}
				list(&all, cluster, removal)
				counted = true
			}
		}
		if counted {
			all.Clusters++
		}
	}
	return all
}

// list merges what waits on one cluster into the item of its profile and change.
func list(all *wire.Removals, cluster api.Key, one wire.Removal) {
	at := slices.IndexFunc(all.Items, func(r wire.Removal) bool {
		return r.Profile == one.Profile && r.Change == one.Change && (r.Reason == "") == (one.Reason == "")
	})
	if at < 0 {
		at, all.Items = len(all.Items), append(all.Items, one)
	}
	item := &all.Items[at]
	if item.Clusters++; len(item.Examples) < mostExamples {
		item.Examples = append(item.Examples, cluster)
	}
	item.Units = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(item.Units, one.Units)), wire.UnitID.Compare))
	all.Through = max(all.Through, one.Change)
}
