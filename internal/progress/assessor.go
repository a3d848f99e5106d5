package progress

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Assessor keeps up with one cluster. Give it each plan, report and outcome, and Update works out again only the pairs
// that those can affect. It keeps a few bytes for each pair, and leaves the pairs themselves to the caller.
// It is not safe for concurrent use.
type Assessor struct {
	facts Facts
	graph graph
	// standings has an entry for each job of the plan.
	standings []standing

	// allStale says that every pair is to be worked out again. Otherwise stale has the positions of those that are.
	allStale bool
	stale    []int
	// replanned says that the plan has been replaced since the last Update.
	replanned bool
	// noRevision has the positions of the pairs whose revisions were not at hand.
	noRevision []int
	// retries has the next retry of each pair that waits for one, by position.
	retries map[int]time.Time
}

// standing is all that one pair's assessment reads of another's.
type standing struct {
	ready, done bool
	// absent says that the profile has nothing on the cluster that needs its prerequisites.
	absent bool
	// owns says that a tenant's profile has objects on record, which only its roles can remove.
	owns bool
}

// Changes is the result of an Update.
type Changes struct {
	// Pairs are those that may have changed. All says that they are the whole plan, in its order.
	Pairs []Pair
	All   bool
	// Jobs are the plan's, if that is another than at the last Update. The pairs that are not listed have equal jobs in it,
	// at the same positions.
	Jobs []wire.Job
	// Next is when the next failed unit may be tried again, or zero. An Update at that time lists the unit's pair.
	Next time.Time
}

// Apply brings a caller's copy of all pairs up to date, and returns it.
func (c Changes) Apply(pairs []Pair) []Pair {
	if c.All {
		return c.Pairs
	}
	for at := range c.Jobs {
		pairs[at].Job = &c.Jobs[at]
	}
	for _, pair := range c.Pairs {
		pairs[pair.Position] = pair
	}
	return pairs
}

// NewAssessor starts from some facts, whose plan and report may be nil. From then on, add outcomes only through Record.
func NewAssessor(f Facts) *Assessor {
	a := &Assessor{facts: Facts{Revision: f.Revision, Outcomes: f.Outcomes, Unserved: f.Unserved}, allStale: true}
	a.SetPlan(f.Plan)
	a.SetReport(f.Report)
	return a
}

// Assess works all pairs out from scratch, in the plan's order.
func Assess(f Facts) []Pair { return NewAssessor(f).Update(time.Time{}).Pairs }

// Facts returns what the assessor has been given. The report has only the fields that pairs depend on.
func (a *Assessor) Facts() Facts { return a.facts }

// Reworded returns an assessor whose pairs are the same, but for their texts about the cluster as a whole. It takes those
// from another plan and report. It is only for reading, and only until this one next changes.
func (a *Assessor) Reworded(plan *wire.Plan, report *wire.Report) *Assessor {
	reworded := &Assessor{facts: a.facts, graph: a.graph, standings: a.standings}
	reworded.facts.Plan = plan
	if report != nil {
		own := *a.facts.Report
		own.Connection, own.ComparisonFailure = connectionForPairs(&report.Connection), report.ComparisonFailure
		reworded.facts.Report = &own
	}
	return reworded
}

// SetPlan takes in a plan, or nil for none. The plan must not be edited afterwards.
func (a *Assessor) SetPlan(plan *wire.Plan) {
	if plan == a.facts.Plan {
		return
	}
	var jobs []wire.Job
	if plan != nil {
		jobs = plan.Jobs
	}
	last := a.facts.Plan
	a.facts.Plan, a.replanned = plan, true
	if !a.graph.fits(jobs) {
		a.graph, a.standings, a.allStale = newGraph(jobs), make([]standing, len(jobs)), true
		return
	}
	before := a.graph.jobs
	a.graph.jobs = jobs
	a.allStale = a.allStale || !sameHeadForPairs(last, plan)
	for at := 0; at < len(jobs) && !a.allStale; at++ {
		if !jobs[at].Equal(&before[at]) {
			a.markStale(at)
			a.markReadersStale(at)
		}
	}
}

// sameHeadForPairs compares the fields of two plans, other than their jobs, that pairs depend on.
func sameHeadForPairs(a, b *wire.Plan) bool {
	if a == nil || b == nil {
		return a == b
	}
	sameCluster := a.Incarnation == b.Incarnation && a.Shard == b.Shard && a.Restored == b.Restored
	return sameCluster && a.Paused == b.Paused && a.Probed == b.Probed && a.Access.Problem == b.Access.Problem
}

// SetReport takes in a report, or nil for none. It copies what it needs, and costs little if none of that has changed.
func (a *Assessor) SetReport(report *wire.Report) {
	if sameForPairs(a.facts.Report, report) {
		if report != nil && report.Plan != a.facts.Report.Plan {
			a.setTakenUp(report.Plan)
		}
		return
	}
	a.facts.Report, a.allStale = nil, true
	if report != nil {
		a.facts.Report = &wire.Report{
			Incarnation: report.Incarnation, Plan: report.Plan, Returned: maps.Clone(report.Returned),
			Connection: connectionForPairs(&report.Connection),
			Compared:   report.Compared, ComparisonFailure: report.ComparisonFailure, Diverged: slices.Clone(report.Diverged),
		}
	}
}

// connectionForPairs leaves out a failing liveness check, which stops no work.
func connectionForPairs(c *wire.Connection) wire.Connection {
	if c.Reachable {
		return wire.Connection{Reachable: true}
	}
	return wire.Connection{Message: c.Message, CheckFailed: c.CheckFailed}
}

// setTakenUp takes in the version of the last plan that the worker has taken up.
func (a *Assessor) setTakenUp(version wire.PlanVersion) {
	report := *a.facts.Report
	for at := 0; at < len(a.graph.jobs) && !a.allStale; at++ {
		if generation := a.graph.jobs[at].Generation; (generation <= version) != (generation <= report.Plan) {
			a.markStale(at)
		}
	}
	report.Plan = version
	a.facts.Report = &report
}

// sameForPairs compares the fields that SetReport copies, but for Plan.
func sameForPairs(a, b *wire.Report) bool {
	if a == nil || b == nil {
		return a == b
	}
	sameWork := a.Incarnation == b.Incarnation && maps.Equal(a.Returned, b.Returned)
	sameConnection := connectionForPairs(&a.Connection) == connectionForPairs(&b.Connection)
	sameComparison := a.Compared == b.Compared && a.ComparisonFailure == b.ComparisonFailure && slices.Equal(a.Diverged, b.Diverged)
	return sameWork && sameConnection && sameComparison
}

// SetUnserved says whether the cluster's shard is without a worker.
func (a *Assessor) SetUnserved(unserved bool) {
	if unserved != a.facts.Unserved {
		a.facts.Unserved, a.allStale = unserved, true
	}
}

// Record adds an outcome to the facts' Outcomes.
func (a *Assessor) Record(outcome *wire.Outcome) {
	a.facts.Outcomes.Record(outcome)
	if a.allStale {
		return
	}
	if at, planned := a.Position(outcome.Profile); planned {
		a.markStale(at)
	}
}

// Position returns the index of a profile's job in the plan, if the plan has one.
func (a *Assessor) Position(profile api.Key) (at int, planned bool) { return a.graph.position(profile) }

func (a *Assessor) markStale(at int) {
	if i, marked := slices.BinarySearch(a.stale, at); !marked {
		a.stale = slices.Insert(a.stale, i, at)
	}
}

// Update returns the pairs that may have changed since the last Update. It asks again for the revisions that were not at
// hand. A caller that does not run retries passes the zero time, and gets no Next.
func (a *Assessor) Update(now time.Time) Changes {
	changes := Changes{All: a.allStale}
	if a.replanned {
		changes.Jobs, a.replanned = a.graph.jobs, false
	}
	if a.allStale {
		changes.Pairs = a.updateAll(now)
	} else {
		changes.Pairs = a.updateStale(now)
	}
	for _, retry := range a.retries {
		changes.Next = clock.Sooner(changes.Next, retry)
	}
	return changes
}

// updateAll takes the jobs that stay in the plan's order, since each reads its prerequisites. Then it takes those that
// leave in reverse, since each reads its dependents.
func (a *Assessor) updateAll(now time.Time) []Pair {
	a.allStale, a.stale, a.noRevision, a.retries = false, nil, nil, nil
	pairs := make([]Pair, len(a.graph.jobs))
	for at := range pairs {
		if !a.graph.jobs[at].IsLeaving() {
			pairs[at] = a.update(at, now)
		}
	}
	for at := len(pairs) - 1; at >= 0; at-- {
		if a.graph.jobs[at].IsLeaving() {
			pairs[at] = a.update(at, now)
		}
	}
	return pairs
}

// updateStale goes in the same order as updateAll, so that no pair is worked out twice.
func (a *Assessor) updateStale(now time.Time) (pairs []Pair) {
	for _, at := range a.noRevision {
		if a.facts.Revision(a.graph.jobs[at].Revision) != nil {
			a.markStale(at)
		}
	}
	for at, retry := range a.retries {
		if !retry.After(now) {
			a.markStale(at)
		}
	}
	for len(a.stale) > 0 {
		next := slices.IndexFunc(a.stale, func(at int) bool { return !a.graph.jobs[at].IsLeaving() })
		if next < 0 {
			next = len(a.stale) - 1
		}
		at := a.stale[next]
		a.stale = slices.Delete(a.stale, next, next+1)
		before := a.standings[at]
		pairs = append(pairs, a.update(at, now))
		if a.standings[at] != before {
			a.markReadersStale(at)
		}
	}
	return pairs
}

// markReadersStale marks the pairs that read one pair's standing: its dependents that stay, and its prerequisites that leave.
func (a *Assessor) markReadersStale(at int) {
	job := &a.graph.jobs[at]
	a.markTenantStale(at)
	for _, e := range a.graph.edgesTo(at) {
		if !job.IsLeaving() && !a.graph.jobs[e.dependent].IsLeaving() && e.ordered() {
			a.markStale(int(e.dependent))
		}
	}
	for _, key := range slices.Concat(job.DependsOn, job.Formerly) {
		other, planned := a.Position(key)
		if planned && a.graph.jobs[other].IsLeaving() && (other < at || !job.IsLeaving()) {
			a.markStale(other)
		}
	}
}

// update works one pair out, and notes what later updates need of it.
func (a *Assessor) update(at int, now time.Time) Pair {
	pair, recorded := a.assess(at)
	a.standings[at] = standing{
		ready: pair.Ready, done: pair.Done, absent: pair.State == api.StateRemoved || pair.Job.DryRun && !recorded,
		owns: !pair.Job.Tenant.IsZero() && pair.ownsObjects(),
	}

	a.noRevision = slices.DeleteFunc(a.noRevision, func(other int) bool { return other == at })
	if pair.LacksRevision() {
		a.noRevision = append(a.noRevision, at)
	}

	delete(a.retries, at)
	if retry := pair.nextRetry(now); !now.IsZero() && !retry.IsZero() {
		if a.retries == nil {
			a.retries = map[int]time.Time{}
		}
		a.retries[at] = retry
	}
	return pair
}

// Pair works out the pair at a position, for a caller that keeps no pairs. Call Update first.
func (a *Assessor) Pair(at int) *Pair {
	pair, _ := a.assess(at)
	return &pair
}

// Pairs is Pair for each job of the plan.
func (a *Assessor) Pairs() []Pair {
	pairs := make([]Pair, len(a.graph.jobs))
	for at := range pairs {
		pairs[at], _ = a.assess(at)
	}
	return pairs
}

// assess also reports whether the profile has any outcome.
func (a *Assessor) assess(at int) (pair Pair, recorded bool) {
	job := &a.graph.jobs[at]
	f := jobFacts{Facts: a.facts, recorded: a.facts.Outcomes.Of(job.Profile)}
	if f.Report != nil && f.Report.Incarnation != f.Plan.Incarnation {
		f.Report = nil
	}
	pair = Pair{Job: job, Position: at}
	if job.Revision != "" {
		pair.Revision = f.Revision(job.Revision)
	}
	if job.IsLeaving() {
		f.assessLeaving(&pair, cmp.Or(a.rolesNeededBy(at), a.neededBy(at)))
	} else {
		order := a.awaitPrerequisites(&pair)
		if order == (gate{}) {
			order = a.awaitRoles(&pair)
		}
		f.assessStaying(&pair, order)
	}
	return pair, len(f.recorded) > 0
}

// awaitPrerequisites sets the pair's WaitsFor and Missing, and returns the gate that says so.
func (a *Assessor) awaitPrerequisites(pair *Pair) (closed gate) {
	for _, key := range pair.Job.DependsOn {
		at, planned := a.Position(key)
		if !planned || a.graph.jobs[at].IsLeaving() || !pair.Job.MayFollow(&a.graph.jobs[at]) {
			pair.WaitsFor, pair.Missing = key, true
			if !pair.Job.Tenant.IsZero() {
				return blocked("waits for %s, which neither the tenant nor the platform has on this cluster", key)
			}
			return blocked("waits for %s, which does not exist", key)
		}
		ready := at < pair.Position && a.standings[at].ready
		switch {
		case ready || pair.Job.DryRun || closed != gate{}:
		case a.graph.jobs[at].DryRun:
			pair.WaitsFor, closed = key, blocked("waits for %s, which is in DryRun", key)
		default:
			pair.WaitsFor, closed = key, blocked("waits for %s", key)
		}
	}
	return closed
}

// neededBy returns a profile that keeps a leaving one on the cluster: the first dependent that is still there, or else
// the last profile that has dropped it from dependsOn and is not yet deployed without it.
func (a *Assessor) neededBy(at int) (profile api.Key) {
	for _, e := range a.graph.edgesTo(at) {
		dependent, s := &a.graph.jobs[e.dependent], a.standings[e.dependent]
		switch {
		case dependent.Tenant != a.graph.jobs[at].Tenant: // A tenant holds up no removal of the platform's.
		case e.ordered() && !s.absent:
			return dependent.Profile
		case e.dropped && (!s.ready || !s.done):
			profile = dependent.Profile
		}
	}
	return profile
}

// nextRetry is the first time after now at which one of the pair's failed units may be tried again, or zero.
func (p *Pair) nextRetry(now time.Time) (next time.Time) {
	for i := range p.Units {
		u := &p.Units[i]
		waits := u.Turn && !u.Lasting && u.Status.State == api.StateFailed
		if waits && u.Outcome.NextRetry.After(now) {
			next = clock.Sooner(next, u.Outcome.NextRetry)
		}
	}
	return next
}
