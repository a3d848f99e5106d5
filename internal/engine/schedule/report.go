package schedule

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// reporter has a report stored only if it differs from the last.
type reporter struct {
	last wire.Report
	// queued is nil once the caller has taken it.
	queued *wire.Report
}

func (r *reporter) queue(report wire.Report) {
	if !sameReport(&report, &r.last) {
		r.last = cloneReport(report)
		r.queued = new(r.last)
	}
}

// cloneReport copies Returned, which is the only part of a report that is edited in place.
func cloneReport(report wire.Report) wire.Report {
	report.Returned = maps.Clone(report.Returned)
	return report
}

// sameReport takes an empty map or list for none, as JSON does.
func sameReport(a, b *wire.Report) bool {
	sameRequest := func(x, y wire.UnitRequest) bool { return x.ID == y.ID && slices.Equal(x.Finalizers, y.Finalizers) }
	sameHead := a.Cluster == b.Cluster && a.Incarnation == b.Incarnation && a.Plan == b.Plan && a.Gone == b.Gone
	sameJobs := maps.Equal(a.Finished, b.Finished) && maps.Equal(a.Returned, b.Returned) && slices.Equal(a.Failing, b.Failing) &&
		maps.Equal(a.Standings, b.Standings)
	sameUnits := slices.EqualFunc(a.Requests, b.Requests, sameRequest) && slices.Equal(a.Updating, b.Updating) && slices.Equal(a.Changed, b.Changed)
	sameComparison := a.Compared == b.Compared && a.ComparisonFailure == b.ComparisonFailure && slices.Equal(a.Diverged, b.Diverged)
	sameFacts := maps.EqualFunc(a.Facts, b.Facts, sameFact)
	return sameHead && sameJobs && sameUnits && sameComparison && sameFacts && sameConnection(a.Connection, b.Connection)
}

func sameConnection(a, b wire.Connection) bool {
	sameTimes := a.LastSeen.Equal(b.LastSeen) && a.Expiry.Equal(b.Expiry)
	a.LastSeen, a.Expiry = b.LastSeen, b.Expiry
	return sameTimes && a == b
}

// updateReport tells the planner which tombstones and slots of maxUpdate it can let go, what fails, and which deletions wait.
func (c *Cluster) updateReport() {
	report, pairs := &c.report, c.Pairs()
	unreported := c.index.unreported
	mayWait := len(pairs) >= manyPairs && unreported < len(pairs)/2 && c.Busy()
	if c.all || unreported > 0 && !mayWait {
		c.reportPairs(pairs)
	}
	// The list shrinks only when the work pauses, or each unit would cost a report.
	if len(report.Updating) > 0 && !c.Busy() {
		still := updating(pairs)
		slices.SortFunc(still, api.Key.Compare)
		report.Updating = slices.DeleteFunc(slices.Clone(report.Updating), func(profile api.Key) bool {
			_, found := slices.BinarySearchFunc(still, profile, api.Key.Compare)
			return !found
		})
	}
}

// manyPairs is the size from which a busy cluster's changes share a report. Each report may cost a new plan, which every
// service reads whole.
const manyPairs = 128

func (c *Cluster) reportPairs(pairs []progress.Pair) {
	report := &c.report
	c.index.unreported = 0
	report.Finished, report.Failing, report.Changed, report.Requests = nil, nil, nil, nil
	report.Standings = standings(pairs, report.Standings)
	for i := range pairs {
		pair, job := &pairs[i], pairs[i].Job
		if pair.Failing {
			report.Failing = append(report.Failing, job.Profile)
		}
		if job.Awaited() && isFinished(pair) && len(c.attempts.byProfile[job.Profile]) == 0 {
			if report.Finished == nil {
				report.Finished = map[api.Key]wire.PlanVersion{}
			}
			report.Finished[job.Profile] = job.Generation
		}
		for j := range pair.Units {
			c.reportUnit(job.Profile, &pair.Units[j])
		}
	}
}

// standings returns nil if no job is staged.
func standings(pairs []progress.Pair, last map[api.Key]wire.Standing) (next map[api.Key]wire.Standing) {
	for i := range pairs {
		if job := pairs[i].Job; job.Staged && !job.IsLeaving() {
			if next == nil {
				next = map[api.Key]wire.Standing{}
			}
			next[job.Profile] = pairs[i].Standing(last[job.Profile])
		}
	}
	return next
}

// isFinished does not wait for the held deletions of a job that stays. Other clusters must get their turn under
// maxUpdate, since only that shows whether they lose as much.
func isFinished(pair *progress.Pair) bool {
	if pair.Job.IsLeaving() {
		return pair.Done && pair.State == api.StateRemoved
	}
	return pair.Done || pair.Deployed
}

func (c *Cluster) reportUnit(profile api.Key, u *progress.Unit) {
	if u.Outcome == nil {
		return
	}
	if u.Unsettled && u.Outcome.Changed != "" {
		c.report.Changed = append(c.report.Changed, contract.ChangedRelease{Cluster: c.Key, Profile: profile, Unit: u.ID, Message: u.Outcome.Changed})
	}
	if len(u.Outcome.Requests) > 0 && u.Current() {
		for _, request := range u.Outcome.Requests {
			c.report.Requests = append(c.report.Requests, wire.UnitRequest{Profile: profile, Unit: u.ID, DeletionRequest: request})
		}
	}
}

// updating lists the profiles that may yet ask for a major loss.
func updating(pairs []progress.Pair) (profiles []api.Key) {
	for i := range pairs {
		job := pairs[i].Job
		if slices.ContainsFunc(pairs[i].Units, func(u progress.Unit) bool { return mayYetAsk(job, &u) }) {
			profiles = append(profiles, job.Profile)
		}
	}
	return profiles
}

// mayYetAsk reports whether a unit may still ask for a permit to delete. It does not if the planner has counted its removal.
func mayYetAsk(job *wire.Job, u *progress.Unit) bool {
	if u.Outcome == nil || len(u.Outcome.Objects) == 0 || u.Inputs.DryRun || len(u.Requests) > 0 {
		return false
	}
	counted := job.Consent != nil && slices.Contains(job.Consent.Units, u.ID)
	undecided := slices.ContainsFunc(u.Outcome.Objects, func(object wire.OwnedObject) bool { return object.Stale && !object.Permitted })
	return !counted && (!u.Done || undecided)
}
