package plan

import (
	"iter"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// judgingTime is how long a worker's request waits to hear whether other clusters lose as much.
const judgingTime = 30 * time.Second

// requests is the planner's side of the major losses that only workers can see, since they render.
type requests struct {
	// asking has the clusters whose report has requests of any kind.
	asking map[api.Key]bool
	// since is when each profile's oldest unanswered request came.
	since map[api.Key]time.Time
	// held has the units that the Replan under way finds to be part of a mass removal.
	held map[pair][]api.UnitID
}

// requestsOn yields a cluster's requests with their jobs, unless the job has been given other work since.
func (f *Fleet) requestsOn(cluster api.Key) iter.Seq2[wire.UnitRequest, *wire.Job] {
	return func(yield func(wire.UnitRequest, *wire.Job) bool) {
		report := f.surveyed(cluster)
		if report == nil {
			return
		}
		for _, request := range report.Requests {
			job := f.job(pair{request.Profile, cluster})
			if job != nil && report.Plan >= job.Generation && !yield(request, job) {
				return
			}
		}
	}
}

// openRequest is a major loss that is neither permitted nor held.
type openRequest struct {
	cluster api.Key
	wire.UnitRequest
}

func (f *Fleet) openRequests() map[api.Key][]openRequest {
	byProfile := map[api.Key][]openRequest{}
	for cluster := range f.requests.asking {
		for request, job := range f.requestsOn(cluster) {
			if request.Reason == contract.HoldMajor && !job.Consent.Grants(request.DeletionRequest) && !slices.Contains(job.MassRemovals, request.Unit) {
				byProfile[request.Profile] = append(byProfile[request.Profile], openRequest{cluster, request})
			}
		}
	}
	return byProfile
}

// answerRequests permits or holds the open requests, or lets them wait for the clusters that may yet ask too.
func (f *Fleet) answerRequests(now time.Time) {
	open, waitingSince := f.openRequests(), f.requests.since
	f.requests.since = map[api.Key]time.Time{}
	if len(open) == 0 {
		return
	}
	losing := map[api.Key]bool{}
	for _, requests := range open {
		for _, request := range requests {
			losing[request.cluster] = true
		}
	}
	counted := f.guard.counted(losing, now)
	beyond := f.guard.exceeds(len(counted))
	mayExceed := !beyond && f.mayExceed(counted)
	for profile, requests := range open {
		since, known := waitingSince[profile]
		if !known {
			since = now
		}
		everywhere, undecided := f.losesEverywhere(profile)
		patient := now.Before(since.Add(judgingTime))
		switch {
		case beyond, everywhere && (!undecided || !patient):
			f.holdRequests(requests)
		case everywhere, mayExceed && patient:
			f.requests.since[profile] = since
		default:
			f.permitRequests(requests, now)
		}
	}
}

func (f *Fleet) holdRequests(requests []openRequest) {
	for _, request := range requests {
		at := pair{request.Profile, request.cluster}
		f.requests.held[at] = append(f.requests.held[at], request.Unit)
		f.dirty[request.cluster] = true
	}
}

func (f *Fleet) permitRequests(requests []openRequest, now time.Time) {
	for _, request := range requests {
		f.grant(contract.Grant{Profile: request.Profile, Clusters: []api.Key{request.cluster}, Request: request.ID})
		f.guard.withdrew[request.cluster] = now.UTC().Truncate(time.Second)
	}
}

// mayExceed reports whether the clusters that are still at work could take the count beyond the limit.
func (f *Fleet) mayExceed(counted map[api.Key]bool) bool {
	count := len(counted)
	for cluster, plan := range f.plans {
		report := f.report(cluster)
		atWork := report == nil || report.Plan < plan.Version || len(report.Updating) > 0
		if atWork && !counted[cluster] && f.canWork(cluster) {
			count++
		}
		if f.guard.exceeds(count) {
			return true
		}
	}
	return false
}

// canWork is true too of a cluster whose report a new planner has yet to read.
func (f *Fleet) canWork(cluster api.Key) bool {
	plan, report := f.plans[cluster], f.report(cluster)
	return plan.Paused == "" && plan.Probed && f.isServed(plan.Shard) && (report == nil || report.Connection.Reachable)
}

// losesEverywhere is the rule for small fleets: a profile has three clusters or more, and none of them is known to be
// spared. Undecided says that one of them is still at work, and may turn out to be.
func (f *Fleet) losesEverywhere(profile api.Key) (everywhere, undecided bool) {
	if f.guard.Limit < 0 || f.profiles[profile] == nil {
		return false, false
	}
	clusters := 0
	for cluster := range f.spreads[profile].concerned {
		job, report := f.job(pair{profile, cluster}), f.report(cluster)
		if job == nil || job.DryRun && !job.AwaitsSlot() {
			continue
		}
		clusters++
		switch {
		case job.AwaitsApprovalSince != 0, asksForMajorLoss(report, profile):
		case !f.canWork(cluster), job.Paused != "":
		case report == nil, report.Plan < job.Generation, job.AwaitsSlot():
			undecided = true
		case slices.Contains(report.Failing, profile):
		case slices.Contains(report.Updating, profile):
			undecided = true
		default:
			return false, false
		}
	}
	return clusters >= smallFleet, undecided
}

func asksForMajorLoss(report *wire.Report, profile api.Key) bool {
	return report != nil && slices.ContainsFunc(report.Requests, func(request wire.UnitRequest) bool {
		return request.Profile == profile && request.Reason == contract.HoldMajor
	})
}

// massRemovals lists the units of a drafted job whose major losses are held. A hold lasts through later edits, until it
// is approved or the worker has settled without asking again.
func (d *drafting) massRemovals(job, old *wire.Job) []api.UnitID {
	units := union(old.MassRemovals, d.requests.held[pair{job.Profile, d.key}])
	settled := d.heard.Plan >= old.Generation && !slices.Contains(d.heard.Updating, job.Profile) && !slices.Contains(d.heard.Failing, job.Profile)
	units = slices.DeleteFunc(slices.Clone(units), func(unit api.UnitID) bool {
		at := slices.IndexFunc(d.heard.Requests, func(request wire.UnitRequest) bool {
			return request.Profile == job.Profile && request.Unit == unit && request.Reason == contract.HoldMajor
		})
		if at < 0 {
			return settled
		}
		return job.Consent.Grants(d.heard.Requests[at].DeletionRequest)
	})
	if len(units) == 0 {
		return nil
	}
	return units
}
