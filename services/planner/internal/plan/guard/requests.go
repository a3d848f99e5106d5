package guard

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// patience is how long a worker's request waits for other clusters to show whether they lose as much.
const patience = 30 * time.Second

// requestsOn yields a cluster's requests with their jobs, unless the job has been given other work since.
func (g *Guard) requestsOn(cluster api.Key) iter.Seq2[wire.UnitRequest, *wire.Job] {
	return func(yield func(wire.UnitRequest, *wire.Job) bool) {
		report := g.fleet.ComparedReport(cluster)
		if report == nil {
			return
		}
		for _, request := range report.Requests {
			job := g.fleet.Job(request.Profile, cluster)
			if job != nil && report.Plan >= job.Generation && !yield(request, job) {
				return
			}
		}
	}
}

// openRequest is a major loss that is neither permitted nor awaits approval.
type openRequest struct {
	cluster api.Key
	wire.UnitRequest
}

// openRequests has them by owner and profile.
func (g *Guard) openRequests() map[api.Tenant]map[api.Key][]openRequest {
	byOwner := map[api.Tenant]map[api.Key][]openRequest{}
	for cluster := range g.asking {
		for request, job := range g.requestsOn(cluster) {
			if request.Reason == contract.HoldMajor && !job.Consent.Grants(request.DeletionRequest) && !slices.Contains(job.MassRemovals, request.Unit) {
				if byOwner[job.Tenant] == nil {
					byOwner[job.Tenant] = map[api.Key][]openRequest{}
				}
				byOwner[job.Tenant][request.Profile] = append(byOwner[job.Tenant][request.Profile], openRequest{cluster, request})
			}
		}
	}
	return byOwner
}

// answerRequests permits each open request, has it await approval, or lets it wait for the clusters that may yet ask too.
// It returns the clusters that have an answer.
func (g *Guard) answerRequests(now time.Time) (answered []api.Key) {
	askedAt := g.askedAt
	g.askedAt = map[api.Key]time.Time{}
	for owner, open := range g.openRequests() {
		answered = append(answered, g.answerOwner(owner, open, askedAt, now)...)
	}
	return answered
}

func (g *Guard) answerOwner(owner api.Tenant, open map[api.Key][]openRequest, askedAt map[api.Key]time.Time, now time.Time) (answered []api.Key) {
	losing := map[api.Key]bool{}
	for _, requests := range open {
		for _, request := range requests {
			losing[request.cluster] = true
		}
	}
	counted := g.counted(owner, losing, now)
	exceeds := g.exceeds(len(counted))
	mayExceed := !exceeds && g.mayExceed(counted)
	for profile, requests := range open {
		since := cmp.Or(askedAt[profile], now)
		patient := now.Before(since.Add(patience))
		everywhere, unsure := g.losesEverywhere(profile)
		mass := exceeds || everywhere && (!unsure || !patient)
		if !mass && (everywhere || mayExceed && patient) {
			g.askedAt[profile] = since
			continue
		}
		for _, request := range requests {
			answered = append(answered, request.cluster)
			if mass {
				at := api.Scope{Profile: profile, Cluster: request.cluster}
				g.round.massRemovals[at] = append(g.round.massRemovals[at], request.Unit)
			} else {
				g.grant(contract.Grant{Profile: profile, Clusters: []api.Key{request.cluster}, Request: request.ID})
				g.withdrew.note(owner, request.cluster, now.UTC().Truncate(time.Second))
			}
		}
	}
	return answered
}

// NextDeadline is when a request will have waited long enough, or zero.
func (g *Guard) NextDeadline() (next time.Time) {
	for _, since := range g.askedAt {
		next = clock.Sooner(next, since.Add(patience))
	}
	return next
}

// mayExceed reports whether the clusters that are still at work could take the count beyond the limit.
func (g *Guard) mayExceed(counted map[api.Key]bool) bool {
	count := len(counted)
	for cluster, plan := range g.fleet.Plans {
		report := g.fleet.Report(cluster)
		atWork := report == nil || report.Plan < plan.Version || len(report.Updating) > 0
		if atWork && !counted[cluster] && g.fleet.CanWork(cluster) {
			count++
		}
		if g.exceeds(count) {
			return true
		}
	}
	return false
}

// losesEverywhere is the rule for small fleets: a profile has three clusters or more, and none of them is known to be
// spared. Unsure says that one of them is still at work, and may turn out to be spared.
func (g *Guard) losesEverywhere(profile api.Key) (everywhere, unsure bool) {
	if g.limit < 0 || g.stored.Get(profile) == nil {
		return false, false
	}
	clusters := 0
	for cluster := range g.fleet.Spreads[profile].Clusters() {
		job, report := g.fleet.Job(profile, cluster), g.fleet.Report(cluster)
		if job == nil || job.DryRun && !job.AwaitsSlot() {
			continue
		}
		clusters++
		switch {
		case job.AwaitsApprovalSince != 0, asksForMajorLoss(report, profile):
		case !g.fleet.CanWork(cluster), job.Paused != "":
		case report == nil, report.Plan < job.Generation, job.AwaitsSlot():
			unsure = true
		case slices.Contains(report.Failing, profile):
		case slices.Contains(report.Updating, profile):
			unsure = true
		default:
			return false, false
		}
	}
	return clusters >= smallFleet, unsure
}

func asksForMajorLoss(report *wire.Report, profile api.Key) bool {
	return report != nil && slices.ContainsFunc(report.Requests, func(request wire.UnitRequest) bool {
		return request.Profile == profile && request.Reason == contract.HoldMajor
	})
}

// massRemovals lists the units of a drafted job whose major losses await approval. The wait lasts through later
// edits, until the loss is approved or the worker has settled without asking again.
func (g *Guard) massRemovals(cluster api.Key, report *wire.Report, job, old *wire.Job) []api.UnitID {
	units := union(old.MassRemovals, g.round.massRemovals[api.Scope{Profile: job.Profile, Cluster: cluster}])
	if len(units) == 0 {
		return nil
	}
	settled := report.Plan >= old.Generation && !slices.Contains(report.Updating, job.Profile) && !slices.Contains(report.Failing, job.Profile)
	units = slices.DeleteFunc(slices.Clone(units), func(unit api.UnitID) bool {
		at := slices.IndexFunc(report.Requests, func(request wire.UnitRequest) bool {
			return request.Profile == job.Profile && request.Unit == unit && request.Reason == contract.HoldMajor
		})
		if at < 0 {
			return settled
		}
		return job.Consent.Grants(report.Requests[at].DeletionRequest)
	})
	if len(units) == 0 {
		return nil
	}
	return units
}
