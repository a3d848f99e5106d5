// Package state holds each cluster's plan and last report, and answers questions about them.
package state

import (
	"cmp"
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
	// Spreads has each profile that some plan names.
	Spreads map[api.Key]*Spread

	// servers has the clusters of each API server, as their plans say.
	servers map[types.UID]map[api.Key]bool
	// unprobed has the server that a registration named for each cluster which no probe has reached yet.
	unprobed map[api.Key]types.UID
}

// Spread is where one profile stands across the fleet.
type Spread struct {
	// Clusters counts, for each cluster, the jobs that are the profile's or depend on it.
	Clusters map[api.Key]int
	// AwaitsSlot has the clusters on which the profile's job waits for a slot.
	AwaitsSlot map[api.Key]bool
	// Staying counts the profile's jobs that are not leaving, and Slots the jobs that have a slot.
	Staying, Slots int
}

// New returns a fleet with no cluster.
func New() *Fleet {
	return &Fleet{
		Plans: map[api.Key]*wire.Plan{}, Reports: map[api.Key]*wire.Report{}, Spreads: map[api.Key]*Spread{},
		servers: map[types.UID]map[api.Key]bool{}, unprobed: map[api.Key]types.UID{},
	}
}

// Put replaces a cluster's plan, or with nil drops it. It returns the other clusters that have gained their first twin
// or lost their last.
func (f *Fleet) Put(cluster api.Key, plan *wire.Plan) (twins []api.Key) {
	var from, to types.UID
	if old := f.Plans[cluster]; old != nil {
		from = old.Server
		f.count(old, -1)
		delete(f.Plans, cluster)
	}
	if plan != nil {
		to = plan.Server
		f.Plans[cluster] = plan
		f.count(plan, 1)
	}
	return f.move(cluster, from, to)
}

// count adds a plan to the spreads, or with a sign of -1 takes it out.
func (f *Fleet) count(plan *wire.Plan, sign int) {
	countFor := func(profile api.Key) *Spread {
		s := f.Spreads[profile]
		if s == nil {
			s = &Spread{Clusters: map[api.Key]int{}, AwaitsSlot: map[api.Key]bool{}}
			f.Spreads[profile] = s
		}
		s.Clusters[plan.Cluster] += sign
		if s.Clusters[plan.Cluster] == 0 {
			delete(s.Clusters, plan.Cluster)
		}
		if len(s.Clusters) == 0 {
			delete(f.Spreads, profile)
		}
		return s
	}
	for i := range plan.Jobs {
		job := &plan.Jobs[i]
		s := countFor(job.Profile)
		if !job.IsLeaving() {
			s.Staying += sign
		}
		if job.Phase == wire.HasSlot {
			s.Slots += sign
		}
		delete(s.AwaitsSlot, plan.Cluster)
		if job.AwaitsSlot() && sign > 0 {
			s.AwaitsSlot[plan.Cluster] = true
		}
		for _, prerequisite := range job.DependsOn {
			countFor(prerequisite)
		}
	}
}

// Record keeps a worker's report in place of the cluster's last.
func (f *Fleet) Record(report *wire.Report) {
	f.Reports[report.Cluster] = report
	if report.Gone {
		delete(f.Reports, report.Cluster)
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

// Target is the revision that a job is on its way to.
func Target(job *wire.Job) api.Digest { return cmp.Or(job.Next, job.Revision) }

// TargetView is the view that goes with Target.
func TargetView(job *wire.Job) api.Digest {
	if job.AwaitsSlot() {
		return job.NextView
	}
	return job.View
}
