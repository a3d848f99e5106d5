package promoter

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/derive/promotions"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// verdict is what one cluster says of its stage.
type verdict int

const (
	// unknown is for a cluster that may yet be ready or fail.
	unknown verdict = iota
	// unwatched is for one that Tender itself is not looking at.
	unwatched
	ready
	failed
	// failedInSlot is for a failed cluster that holds a slot of maxUpdate.
	failedInSlot
	verdictCount
)

// question is what a tally asks of each cluster.
type question struct {
	// verification is the zero key while the stage has no such profile.
	profile, verification api.Key
	revision              api.RevisionNumber
	// readyAt is zero until the stage has been ready.
	readyAt time.Time
}

func questionFor(promotion string, s *api.StageRun) question {
	q := question{profile: api.StageProfile(promotion, s.Name), revision: s.Revision, readyAt: s.ExactReady.UTC()}
	if s.Verifies {
		q.verification = api.VerificationProfile(promotion, s.Name)
	}
	return q
}

// tally counts the verdicts of one stage's clusters by increments.
type tally struct {
	question
	fleet    *state.Fleet
	clusters map[api.Key]bool
	// earlier has the lapses from before readyAt.
	earlier  map[api.Key]api.EarlierLapses
	verdicts map[api.Key]verdict
	counts   [verdictCount]int
}

// newTally counts the clusters. The caller keeps their set up to date, and calls recount for each that moves.
func newTally(q question, earlier []api.EarlierLapses, clusters map[api.Key]bool, fleet *state.Fleet) *tally {
	t := &tally{question: q, fleet: fleet, clusters: clusters, earlier: map[api.Key]api.EarlierLapses{}, verdicts: make(map[api.Key]verdict, len(clusters))}
	for _, lapses := range earlier {
		t.earlier[lapses.Cluster] = lapses
	}
	for cluster := range clusters {
		t.recount(cluster)
	}
	return t
}

// recount reports whether the counts have changed.
func (t *tally) recount(cluster api.Key) bool {
	before := t.counts
	if old, counted := t.verdicts[cluster]; counted {
		delete(t.verdicts, cluster)
		t.counts[old]--
	}
	if t.clusters[cluster] {
		v, _ := t.judge(cluster)
		if job := t.fleet.Job(t.profile, cluster); v == failed && job != nil && job.Phase == wire.HasSlot {
			v = failedInSlot
		}
		t.verdicts[cluster] = v
		t.counts[v]++
	}
	return t.counts != before
}

// judge also says why a cluster is not ready.
func (t *tally) judge(cluster api.Key) (verdict, string) {
	plan, report := t.fleet.Plans[cluster], t.fleet.ComparedReport(cluster)
	switch {
	case plan == nil:
		return unknown, "it has no plan yet"
	// Served is nil until the planner has read the workers' reports.
	case t.fleet.Served == nil || !t.fleet.Served[plan.Shard]:
		return unwatched, "its shard has no worker"
	case plan.Access.Problem != "":
		return failed, plan.Access.Problem
	case report == nil:
		return unknown, "no worker has reported on it"
	case report.Connection.Failures >= plan.Access.FailureThreshold && report.Connection.Kubeconfig == plan.Access.Kubeconfig:
		return failed, "it is Down: " + report.Connection.Message
	}
	v, why := t.judgeJob(t.profile, plan, report)
	if v == ready && t.verification != (api.Key{}) {
		v, why = t.judgeJob(t.verification, plan, report)
	}
	// An agent is away for a while before that counts as a failure.
	if v == ready && (report.Connection.Failures > 0 || report.Agent != nil && !report.Connection.Reachable) {
		return unknown, report.Connection.Message
	}
	return v, why
}

func (t *tally) judgeJob(profile api.Key, plan *wire.Plan, report *wire.Report) (verdict, string) {
	job, standing := t.fleet.Job(profile, plan.Cluster), report.Standings[profile]
	switch {
	case job == nil || job.IsLeaving():
		return unknown, "it has not begun"
	case job.AwaitsSlot():
		return unknown, "it waits for its turn under maxUpdate"
	case standing.Generation != job.Generation:
		return unknown, cmp.Or(plan.Paused, job.Paused, "it has not begun")
	case profile == t.profile && t.hasLapsed(plan.Cluster, job, standing):
		return failed, "it has stopped being ready: " + standing.Message
	case standing.State == wire.StandingReady:
		return ready, ""
	// A later plan may have a retry that the worker has yet to take up.
	case standing.State == wire.StandingFailed && report.Plan >= plan.Version:
		return failed, standing.Message
	}
	return unknown, cmp.Or(plan.Paused, job.Paused, standing.Message, "it is still at work")
}

// hasLapsed reports whether a cluster has been unready since its stage was ready. One that has got its work later, as by
// joining the stage, first has its time to become ready.
func (t *tally) hasLapsed(cluster api.Key, job *wire.Job, standing wire.Standing) bool {
	if t.readyAt.IsZero() {
		return false
	}
	forgiven := 0
	if earlier := t.earlier[cluster]; earlier.Generation == uint64(standing.Generation) {
		forgiven = earlier.Count
	}
	return standing.Lapses > forgiven || standing.State == wire.StandingNotReady && !job.Since.After(t.readyAt)
}

// facts leaves WatchedSince, Attended and Obstacle to the caller.
func (t *tally) facts() promotions.Facts {
	return promotions.Facts{
		Clusters: len(t.verdicts), Ready: t.counts[ready], Failed: t.counts[failed] + t.counts[failedInSlot],
		FailedInSlots: t.counts[failedInSlot], Lapses: t.lapses,
		Failure: func() string { return t.example(failed) }, Laggard: func() string { return t.example(unknown) },
	}
}

// example names the first cluster with a verdict, and says why it has that.
func (t *tally) example(wanted verdict) string {
	for _, cluster := range state.Sorted(t.verdicts) {
		if v, why := t.judge(cluster); v == wanted {
			return "cluster " + cluster.Path() + ": " + why
		}
	}
	return "no cluster has reported yet"
}

func (t *tally) shards() map[api.Shard]bool {
	shards := map[api.Shard]bool{}
	for cluster := range t.clusters {
		if plan := t.fleet.Plans[cluster]; plan != nil {
			shards[plan.Shard] = true
		}
	}
	return shards
}

func (t *tally) lapses() (all []api.EarlierLapses) {
	for cluster := range t.clusters {
		if report := t.fleet.Report(cluster); report != nil && report.Standings[t.profile].Lapses > 0 {
			standing := report.Standings[t.profile]
			all = append(all, api.EarlierLapses{Cluster: cluster, Generation: uint64(standing.Generation), Count: standing.Lapses})
		}
	}
	slices.SortFunc(all, func(a, b api.EarlierLapses) int { return a.Cluster.Compare(b.Cluster) })
	return all
}
