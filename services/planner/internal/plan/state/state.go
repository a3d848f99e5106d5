// Package state holds each cluster's plan and last report, and answers questions about them.
package state

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Fleet is where the clusters stand. Read its maps freely, and write them only through Put and Record.
type Fleet struct {
	Plans   map[api.Key]*wire.Plan
	Reports map[api.Key]*wire.Report
	// Served has the shards with a worker. While it is nil, all count as served.
	Served map[api.Shard]bool
	// Spreads has each profile that some plan names, and Queued those of them for which a cluster awaits a slot.
	Spreads, Queued map[api.Key]*Spread
	// Moved, if set, is called with each cluster that gets a new plan or report.
	Moved func(cluster api.Key)

	// servers has the clusters of each API server, as their plans say.
	servers map[types.UID]map[api.Key]bool
	// unprobed has the server that a registration named for each cluster which no probe has reached yet.
	unprobed map[api.Key]types.UID
	// orders has the rollout order of each cluster for which that is not 0.
	orders map[api.Key]int32
}

// NoJob stands for a job that a plan lacks, and noPlan for a plan that a cluster lacks. Nobody may edit them.
var (
	NoJob  = &wire.Job{}
	noPlan = &wire.Plan{}
)

// New returns a fleet with no cluster.
func New() *Fleet {
	return &Fleet{
		Plans: map[api.Key]*wire.Plan{}, Reports: map[api.Key]*wire.Report{}, Spreads: map[api.Key]*Spread{}, Queued: map[api.Key]*Spread{},
		servers: map[types.UID]map[api.Key]bool{}, unprobed: map[api.Key]types.UID{}, orders: map[api.Key]int32{},
	}
}

// Put replaces a cluster's plan, or with nil drops it. It returns the other clusters that have gained their first twin
// or lost their last.
func (f *Fleet) Put(cluster api.Key, plan *wire.Plan) (twins []api.Key) {
	old, next := cmp.Or(f.Plans[cluster], noPlan), cmp.Or(plan, noPlan)
	f.Plans[cluster] = plan
	f.noteMove(cluster)
	if plan == nil {
		delete(f.Plans, cluster)
	}
	f.recount(cluster, old.Jobs, next.Jobs)
	if report := f.Reports[cluster]; report != nil && old.Incarnation != next.Incarnation {
		f.requeue(cluster, report.Failing)
	}
	return f.move(cluster, old.Server, next.Server)
}

// Record keeps a worker's report in place of the cluster's last.
func (f *Fleet) Record(report *wire.Report) {
	old := f.Reports[report.Cluster]
	f.Reports[report.Cluster] = report
	f.noteMove(report.Cluster)
	if report.Gone {
		delete(f.Reports, report.Cluster)
	}
	if old != nil {
		f.requeue(report.Cluster, old.Failing)
	}
	f.requeue(report.Cluster, report.Failing)
}

func (f *Fleet) noteMove(cluster api.Key) {
	if f.Moved != nil {
		f.Moved(cluster)
	}
}

// Report returns nil if the cluster has no plan, no report, or only that of an earlier cluster of its name.
func (f *Fleet) Report(cluster api.Key) *wire.Report {
	report, plan := f.Reports[cluster], f.Plans[cluster]
	if report == nil || plan == nil || report.Incarnation != plan.Incarnation {
		return nil
	}
	return report
}

// ComparedReport is Report, but nil for a report from a backup, until the worker has compared the cluster with that backup.
func (f *Fleet) ComparedReport(cluster api.Key) *wire.Report {
	if report := f.Report(cluster); report != nil && !f.Plans[cluster].AwaitsComparison(report) {
		return report
	}
	return nil
}

// Known is nil unless the cluster's present answer to a query is known.
func (f *Fleet) Known(cluster, observer api.Key, query api.Digest) *wire.Fact {
	return f.ComparedReport(cluster).Known(observer, query)
}

// HasAdopted reports whether each cluster that is to have an inherited profile has deployed it.
func (f *Fleet) HasAdopted(profile api.Key) bool {
	spread := f.Spreads[profile]
	if spread == nil {
		return true
	}
	for cluster := range spread.Clusters() {
		job, report := f.Job(profile, cluster), f.ComparedReport(cluster)
		if job != nil && !job.IsLeaving() && (report == nil || report.Finished[profile] != job.Generation) {
			return false
		}
	}
	return true
}

// Job returns nil if the cluster has no job of the profile.
func (f *Fleet) Job(profile, cluster api.Key) *wire.Job {
	plan := f.Plans[cluster]
	if plan == nil {
		return nil
	}
	for i := range plan.Jobs {
		if plan.Jobs[i].Profile == profile {
			return &plan.Jobs[i]
		}
	}
	return nil
}

// IsServed reports whether a shard has a worker.
func (f *Fleet) IsServed(shard api.Shard) bool { return f.Served == nil || f.Served[shard] }

// CanWork reports whether work can start on a cluster. With no report yet, as after a planner's start, it is taken to be reachable.
func (f *Fleet) CanWork(cluster api.Key) bool {
	plan, report := f.Plans[cluster], f.Report(cluster)
	reachable := report == nil || report.Connection.Reachable
	return plan.Paused == "" && plan.Probed && f.IsServed(plan.Shard) && reachable
}

// Sorted returns the keys of a map in order.
func Sorted[V any](byKey map[api.Key]V) []api.Key {
	return slices.SortedFunc(maps.Keys(byKey), api.Key.Compare)
}

// Pairs yields each job with the last job of the same profile, or with NoJob.
func Pairs(jobs, last []wire.Job) iter.Seq2[*wire.Job, *wire.Job] {
	return func(yield func(job, old *wire.Job) bool) {
		// Most jobs are where they were, so the map is seldom needed.
		var byProfile map[api.Key]*wire.Job
		find := func(at int, profile api.Key) *wire.Job {
			if at < len(last) && last[at].Profile == profile {
				return &last[at]
			}
			if byProfile == nil {
				byProfile = make(map[api.Key]*wire.Job, len(last))
				for i := range last {
					byProfile[last[i].Profile] = &last[i]
				}
			}
			return cmp.Or(byProfile[profile], NoJob)
		}
		for i := range jobs {
			if !yield(&jobs[i], find(i, jobs[i].Profile)) {
				return
			}
		}
	}
}

// Target is the revision that a job is on its way to.
func Target(job *wire.Job) api.Digest { return cmp.Or(job.Next, job.Revision) }

// TargetView is the view that goes with Target.
func TargetView(job *wire.Job) api.Digest {
	if job.AwaitsSlot() {
		return job.NextView
	}
	return job.View
}
