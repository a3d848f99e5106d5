// Package guard holds mass removals until they are approved, and gives each job its consent to delete.
//
// The planner itself sees a profile or an entry leave a cluster (guard.go). Only a worker sees what new content drops,
// and it sends a request (requests.go). Both count against one limit. An edit of an observer shows its effect cluster
// by cluster (observers.go).
package guard

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// window is how long a cluster counts against the limit after it lost an add-on.
const window = 10 * time.Minute

// smallFleet is the fewest clusters on which a profile's losing everywhere is a mass removal.
const smallFleet = 3

// Values of a job's AwaitsApprovalSince that last only until Finish, when all the round's clusters can be counted.
const (
	// undecided marks a new removal.
	undecided api.ChangeNumber = math.MaxUint64
	// widened marks a removal that awaits approval and has come to take more. No earlier approval may cover that.
	widened = undecided - 1
)

// Config is what a Guard needs.
type Config struct {
	// Limit is how many clusters may lose add-ons within ten minutes with no approval. A negative one holds nothing.
	Limit int
	// Revision returns a revision that a plan names or has named.
	Revision func(api.Digest) *wire.Revision
}

// Guard takes part in each round of planning: Begin, then Review for each drafted plan, then Finish.
type Guard struct {
	Revisions *Revisions

	limit    int
	stored   *catalog.Catalog
	fleet    *state.Fleet
	withdrew withdrawals
	// awaiting has the clusters on which a removal awaits approval, and asking the clusters whose report has requests.
	awaiting, asking map[api.Key]bool
	// askedAt is when each profile's oldest unanswered request came.
	askedAt map[api.Key]time.Time
	doubts  map[api.Tenant]doubt

	round round
}

// round is what lasts until Finish.
type round struct {
	Cause
	// edited has the profiles that were stored or deleted.
	edited    map[api.Key]bool
	approvals []contract.Approval
	grants    map[api.Scope][]contract.Grant
	// massRemovals has the units whose requests have turned out to be part of a mass removal.
	massRemovals map[api.Scope][]api.UnitID
	answers      answers
	// reopened has the doubts on which the round decides again.
	reopened map[api.Tenant]doubt
}

func newRound() round {
	return round{
		grants: map[api.Scope][]contract.Grant{}, massRemovals: map[api.Scope][]api.UnitID{},
		answers: answers{judged: map[api.Key][]api.Key{}, generated: map[api.Key][]suspect{}},
	}
}

// Cause is what led to a round. The zero value stands for news that is no user's change.
type Cause struct {
	Change api.ChangeNumber
	// Trace is the change's traceparent.
	Trace string
	// Approves says that the change's removals need no further approval, and DeletesVolumes the same of their volumes.
	Approves, DeletesVolumes bool
	// Tenant is set if the change is a tenant's.
	Tenant api.Tenant
}

// speaksFor reports whether the change's sender may approve an owner's removals, and hear of them.
func (c Cause) speaksFor(owner api.Tenant) bool { return c.Tenant.IsZero() || c.Tenant == owner }

// Decision is what the guard made of one round.
type Decision struct {
	// Clusters counts those that are to lose an add-on.
	Clusters       int
	AwaitsApproval bool
}

// New takes the count of recent removals from the last plans, those of deleted clusters included.
func New(config Config, stored *catalog.Catalog, fleet *state.Fleet, last map[api.Key]*wire.Plan) *Guard {
	g := &Guard{
		Revisions: &Revisions{load: config.Revision, loaded: map[api.Digest]*wire.Revision{}},
		limit:     config.Limit, stored: stored, fleet: fleet, round: newRound(),
		withdrew: withdrawals{}, doubts: map[api.Tenant]doubt{}, awaiting: map[api.Key]bool{}, asking: map[api.Key]bool{},
	}
	for cluster, plan := range last {
		g.withdrew.readPlan(cluster, plan)
	}
	return g
}

// NotePlan must follow each change of a cluster's plan. The plan is nil for a deleted cluster.
func (g *Guard) NotePlan(cluster api.Key, plan *wire.Plan) {
	delete(g.awaiting, cluster)
	for i := 0; plan != nil && i < len(plan.Jobs); i++ {
		if awaitsApproval(&plan.Jobs[i]) {
			g.awaiting[cluster] = true
			return
		}
	}
}

// NoteReport must follow each report. It returns true if the report may end a wait for approval.
func (g *Guard) NoteReport(report *wire.Report) bool {
	delete(g.asking, report.Cluster)
	if !report.Gone && len(report.Requests) > 0 {
		g.asking[report.Cluster] = true
	}
	return g.awaiting[report.Cluster]
}

// Begin starts a round by answering the workers' requests. It returns the clusters that the answers are for, and those
// whose removals are to be decided again.
func (g *Guard) Begin(cause Cause, edited map[api.Key]bool, now time.Time) []api.Key {
	g.round.Cause = cause
	g.round.edited = edited
	return append(g.answerRequests(now), g.reopen(now)...)
}

// review is one drafted plan beside the cluster's last jobs. What holds for the whole plan is worked out once, if at all.
type review struct {
	cluster              api.Key
	wanted, wantedBefore Wanted
	withNewContent       func() map[api.Tenant]bool
}

// Review fills in what each job of a drafted plan may delete, and marks the jobs that take an add-on off the cluster.
// Last has the jobs of the cluster's last plan.
func (g *Guard) Review(plan *wire.Plan, last []wire.Job) {
	g.withdrew.writePlan(plan)
	report := cmp.Or(g.fleet.Report(plan.Cluster), &wire.Report{})
	r := review{
		cluster: plan.Cluster, wanted: g.Revisions.WantedBy(plan.Jobs), wantedBefore: g.Revisions.WantedBy(last),
		withNewContent: sync.OnceValue(func() map[api.Tenant]bool { return g.Revisions.withNewContent(plan.Jobs, last) }),
	}
	for job, old := range state.Pairs(plan.Jobs, last) {
		job.Approved = g.approved(plan.Cluster, old)
		job.Consent = g.consent(plan.Cluster, job, old)
		job.MassRemovals = g.massRemovals(plan.Cluster, report, job, old)
		if g.keep(job, old, r.wanted) {
			g.markRemoval(r, job, old)
		}
	}
}

// keep sets a job's Kept, and reports whether the job takes an add-on off the cluster.
func (g *Guard) keep(job, old *wire.Job, wanted Wanted) (losing bool) {
	if job.DryRun || job.IsLeaving() && job.LeaveInPlace {
		job.Kept = deployed(old)
		return false
	}
	if len(old.Kept) == 0 && !job.IsLeaving() && state.Target(old) == state.Target(job) {
		return false
	}
	for _, from := range deployed(old) {
		switch {
		case !job.IsLeaving() && from == state.Target(job):
		case len(g.Revisions.losses(from, job, wanted)) > 0:
			job.Kept = append(job.Kept, from)
			losing = true
		case len(g.Revisions.losses(from, job, nothingWanted)) > 0:
			// Another job takes the unit over. If that job goes before it has done so, this job would remove the unit.
			job.Kept = append(job.Kept, from)
		case slices.ContainsFunc(g.Revisions.WantedUnits(job), wire.Unit.Unnamed):
			// What the job drops shows only once every unit has its name.
			job.Kept = append(job.Kept, from)
		}
	}
	return losing
}

// markRemoval releases a job's removal if it is approved, and otherwise lets it wait or leaves it to Finish.
func (g *Guard) markRemoval(r review, job, old *wire.Job) {
	wanted := r.wanted
	waited := old.AwaitsApprovalSince != 0
	consentedSince := job.Consent != nil && job.Consent.Change > old.AwaitsApprovalSince
	switch {
	case job.Verifies:
		g.release(job, wanted)
		return
	case !waited && !slices.ContainsFunc(g.Revisions.allLosses(job, wanted), isRelease) && r.withNewContent()[job.Tenant]:
		// The new content may take over the lost objects. Only the worker can tell, so it is left to ask.
		job.Kept = nil
		return
	case waited && old.IsLeaving() && job.IsLeaving() && consentedSince:
		g.release(job, wanted)
		return
	case waited && !isSubset(g.Revisions.allLosses(job, wanted), g.Revisions.allLosses(old, r.wantedBefore)):
		job.AwaitsApprovalSince = widened
	case slices.ContainsFunc(g.round.approvals, func(a contract.Approval) bool { return approves(a, r.cluster, old) }):
		g.release(job, wanted)
		return
	case waited && g.round.reopened[job.Tenant].since[api.Scope{Profile: job.Profile, Cluster: r.cluster}] == old.AwaitsApprovalSince:
		job.AwaitsApprovalSince = undecided
	default:
		job.AwaitsApprovalSince = cmp.Or(old.AwaitsApprovalSince, undecided)
	}
	// Undoing the change must leave a OneTime job as it was.
	job.Pinned = job.Pinned || job.IsLeaving() && old.Pinned
}

// isRelease tells the units that no other can take over: a release is uninstalled whoever gets its objects.
func isRelease(id api.UnitID) bool { return id.Feature == api.FeatureHelm }

func isSubset(some, all []api.UnitID) bool {
	return !slices.ContainsFunc(some, func(id api.UnitID) bool { return !slices.Contains(all, id) })
}

func approves(a contract.Approval, cluster api.Key, job *wire.Job) bool {
	return job.AwaitsApprovalSince != 0 && covers(a, cluster, job) && (a.Through == 0 || job.AwaitsApprovalSince <= a.Through)
}

func covers(a contract.Approval, cluster api.Key, job *wire.Job) bool {
	return a.Covers(job.Profile, cluster) && (a.Tenant.IsZero() || a.Tenant == job.Tenant)
}

// release lets a job remove the add-ons that it has lost, without its worker asking again.
func (g *Guard) release(job *wire.Job, wanted Wanted) {
	job.Consent = widen(job.Consent, wire.Consent{Units: g.Revisions.allLosses(job, wanted)})
	job.AwaitsApprovalSince, job.Kept = 0, nil
}

func isUndecided(job wire.Job) bool { return job.AwaitsApprovalSince >= widened }

// Finish ends a round: each owner's removals that are new in it all go ahead, or all await approval. Previous has the plan that
// each redrafted cluster had before the round. A plan with such removals gets a copy of its jobs to edit, and is then
// passed to decided.
func (g *Guard) Finish(previous map[api.Key]*wire.Plan, now time.Time, decided func(*wire.Plan)) (decision Decision) {
	defer clear(g.Revisions.loaded)
	defer func() { g.round = newRound() }()
	var drafts []*wire.Plan
	byOwner := map[api.Tenant][]*wire.Plan{}
	for cluster := range previous {
		plan := g.fleet.Plans[cluster]
		if !g.awaiting[cluster] || !slices.ContainsFunc(plan.Jobs, isUndecided) {
			continue
		}
		plan.Jobs = slices.Clone(plan.Jobs)
		drafts = append(drafts, plan)
		var owners []api.Tenant
		for _, job := range plan.Jobs {
			if isUndecided(job) && !slices.Contains(owners, job.Tenant) {
				owners, byOwner[job.Tenant] = append(owners, job.Tenant), append(byOwner[job.Tenant], plan)
			}
		}
		if slices.ContainsFunc(owners, g.round.speaksFor) {
			decision.Clusters++
		}
	}
	for owner, plans := range byOwner {
		if g.decide(owner, plans, previous, now) && g.round.speaksFor(owner) {
			decision.AwaitsApproval = true
		}
	}
	for _, plan := range drafts {
		decided(plan)
	}
	return decision
}

// decide settles one owner's undecided removals, and reports whether any awaits approval.
func (g *Guard) decide(owner api.Tenant, drafts []*wire.Plan, previous map[api.Key]*wire.Plan, now time.Time) (awaits bool) {
	approved := g.round.Approves && g.round.speaksFor(owner)
	mass := g.isMassRemoval(owner, g.editedLosses(owner, drafts), nil, previous, now)
	inDoubt := doubt{since: map[api.Scope]api.ChangeNumber{}, until: now.Add(patience)}
	if !mass && !approved {
		inDoubt.suspects = g.suspects(owner, drafts)
	}
	if len(inDoubt.suspects) > 0 {
		mass, g.doubts[owner] = true, inDoubt
	}
	for _, plan := range drafts {
		released, wanted := false, g.Revisions.WantedBy(plan.Jobs)
		for i := range plan.Jobs {
			job := &plan.Jobs[i]
			// A change's approval covers what waited before it only if the change would have removed that too.
			coversEarlier := approved && job.IsLeaving()
			at := api.Scope{Profile: job.Profile, Cluster: plan.Cluster}
			switch {
			case !isUndecided(*job) || job.Tenant != owner:
			case job.AwaitsApprovalSince == widened && !coversEarlier:
				job.AwaitsApprovalSince = g.stored.Number()
				awaits = true
			case mass && !approved:
				job.AwaitsApprovalSince = cmp.Or(g.round.reopened[owner].since[at], g.stored.Number())
				inDoubt.since[at] = job.AwaitsApprovalSince
				awaits = true
			default:
				g.release(job, wanted)
				job.Pinned = job.Pinned && !job.IsLeaving()
				released = true
			}
		}
		g.NotePlan(plan.Cluster, plan)
		if released && !approved {
			g.withdrew.note(owner, plan.Cluster, now.UTC().Truncate(time.Second))
			g.withdrew.writePlan(plan)
		}
	}
	return awaits
}

// editedLosses counts, for each profile, the clusters on which an edit has it lose an add-on. Labelling a cluster is no such edit.
func (g *Guard) editedLosses(owner api.Tenant, drafts []*wire.Plan) map[api.Key]int {
	losing := map[api.Key]int{}
	for _, plan := range drafts {
		dropped := droppedPrerequisites(plan)
		for i := range plan.Jobs {
			job := &plan.Jobs[i]
			if job.Tenant == owner && isUndecided(*job) && (!job.IsLeaving() || g.round.edited[job.Profile] || dropped[job.Profile]) {
				losing[job.Profile]++
			}
		}
	}
	return losing
}

// isMassRemoval applies both rules. Either too many clusters count, with those in more. Or, in a small fleet, a profile
// that still exists loses on all the clusters that it had in previous, and they are three or more.
func (g *Guard) isMassRemoval(owner api.Tenant, losing map[api.Key]int, more map[api.Key]bool, previous map[api.Key]*wire.Plan, now time.Time) bool {
	if g.exceeds(len(g.counted(owner, more, now))) {
		return true
	}
	for profile, clusters := range losing {
		if g.limit >= 0 && g.stored.Get(profile) != nil && clusters >= smallFleet && clusters >= g.clustersOf(profile, previous) {
			return true
		}
	}
	return false
}

// PreviewDecision adds to a round's decision the major losses that dry runs have found, given by profile.
func (g *Guard) PreviewDecision(planned Decision, majors map[api.Key][]api.Key, previous map[api.Key]*wire.Plan, now time.Time) Decision {
	all := map[api.Key]bool{}
	losing, clustersOf := map[api.Tenant]map[api.Key]int{}, map[api.Tenant]map[api.Key]bool{}
	for profile, clusters := range majors {
		owner := g.fleet.Job(profile, clusters[0]).Tenant
		if losing[owner] == nil {
			losing[owner], clustersOf[owner] = map[api.Key]int{}, map[api.Key]bool{}
		}
		losing[owner][profile] = len(clusters)
		for _, cluster := range clusters {
			all[cluster], clustersOf[owner][cluster] = true, true
		}
	}
	planned.Clusters = max(planned.Clusters, len(all))
	for owner := range losing {
		planned.AwaitsApproval = planned.AwaitsApproval || g.isMassRemoval(owner, losing[owner], clustersOf[owner], previous, now)
	}
	return planned
}

// droppedPrerequisites has the profiles that leave because another profile no longer depends on them.
func droppedPrerequisites(plan *wire.Plan) map[api.Key]bool {
	dropped := map[api.Key]bool{}
	for i := range plan.Jobs {
		for _, profile := range plan.Jobs[i].Formerly {
			dropped[profile] = true
		}
	}
	return dropped
}

// clustersOf counts the clusters on which a profile was deployed before the round.
func (g *Guard) clustersOf(profile api.Key, previous map[api.Key]*wire.Plan) (count int) {
	for cluster := range g.fleet.Spreads[profile].Clusters() {
		plan, redrafted := previous[cluster]
		if !redrafted {
			plan = g.fleet.Plans[cluster]
		}
		if plan != nil && slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return job.Profile == profile && !job.IsLeaving() && !job.DryRun }) {
			count++
		}
	}
	return count
}
