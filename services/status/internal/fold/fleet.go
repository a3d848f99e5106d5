// Package fold takes in changes, plans, outcomes and reports, and keeps the fleet's totals. It does no I/O and reads no clock.
//
// A Cell is one profile on one cluster. Each cell, and each cluster by itself, has a Share in the totals. When a message
// changes a share, the old share is subtracted and the new one added, so no total is ever counted from the start.
//
// Other packages read the exported fields, and never write them.
package fold

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Fleet is all that the streams have said, and its totals. A message only queues the cluster that it is about. Assess
// brings the totals up to date, and must come before any reading. It is not safe for concurrent use.
type Fleet struct {
	// Position has the next sequence of each stream, and is set by whoever reads them. So it is never zero, which would
	// mean "do not wait" as a query's After.
	Position contract.Position
	// Partitions are those whose clusters the fold has. They never change.
	Partitions wire.PartitionSet
	// Tenant is zero, unless this is the fleet as one tenant sees it.
	Tenant   api.Tenant
	Desired  Desired
	Roster   Roster
	Clusters Clusters
	Totals   Totals
	// Sinks and Listeners are as last stored by the replica that talks to them. Sinks is by name.
	Sinks     map[string]*wire.Sink
	Listeners wire.Listeners
	// Marks is by FleetSync.
	Marks map[api.Key]*wire.CommitMarks
	// AlertDelay is how long a trouble that may pass by itself must last to count. It is set before the first message.
	AlertDelay time.Duration

	checks []*Check
	// queue has the clusters to assess, and lacking those that were assessed without one of their revisions.
	queue     []*Cluster
	lacking   Set
	revisions revisions
	pools     pools
}

// New returns an empty fleet.
func New() *Fleet {
	return &Fleet{
		Partitions: wire.AllPartitions(), AlertDelay: DefaultAlertDelay,
		Desired: Desired{
			Unplanned: map[api.Key]api.ChangeNumber{}, Sources: map[api.Digest]*wire.Source{},
			listings: map[wire.ChartID]map[api.Tenant]listing{}, verdicts: map[api.Key]syncVerdicts{}, queries: map[api.Key]api.Digest{},
		},
		Roster:   Roster{Workers: map[api.WorkerID]*wire.Worker{}, PerShard: map[api.Shard]int{}, claims: map[api.Key]api.WorkerID{}},
		Clusters: Clusters{Unprobed: Set{}, byKey: map[api.Key]*Cluster{}, twins: setsBy[types.UID]{}},
		Totals:   Totals{Profiles: map[api.Key]*Profile{}, Groups: map[api.Key]*Group{}, Troubled: Set{}},
		Sinks:    map[string]*wire.Sink{}, Marks: map[api.Key]*wire.CommitMarks{}, lacking: Set{}, revisions: revisions{},
	}
}

// Change takes in a change. Changes must come in order.
func (f *Fleet) Change(change *wire.Change) error {
	touched, err := f.Desired.change(change)
	for _, key := range touched {
		switch key.Kind {
		case api.KindCluster, api.KindCAPICluster:
			if f.Partitions.Has(key) {
				f.storeCluster(key)
			}
		case api.KindClusterGroup:
			f.storeGroup(key)
		case api.KindFleetSync:
			f.Desired.noteVerdict(key)
		default:
		}
	}
	if slices.ContainsFunc(touched, func(key api.Key) bool {
		return key.Kind == api.KindClusterHealthCheck || key.Kind == api.KindHealthCheck
	}) {
		f.storeChecks()
	}
	return err
}

func (f *Fleet) storeCluster(key api.Key) {
	c, object := f.enqueue(key), catalog.Lookup[*api.Cluster](&f.Desired.Catalog, key)
	if c.Object == nil || object == nil {
		f.Clusters.sorted = nil
	}
	c.Object, c.due.groups = object, true
}

func (f *Fleet) storeGroup(key api.Key) {
	if !f.Totals.setGroup(key, catalog.Lookup[*api.ClusterGroup](&f.Desired.Catalog, key)) {
		return
	}
	for cluster := range f.Clusters.byKey {
		if cluster.Namespace == key.Namespace {
			f.enqueue(cluster).due.groups = true
		}
	}
}

// Plan takes in a plan, unless the fleet has a later one: a cluster that changed its shard has plans on two subjects.
func (f *Fleet) Plan(plan *wire.Plan) {
	c := f.enqueue(plan.Cluster)
	if last := c.received.plan; last == nil || last.Incarnation != plan.Incarnation || last.Version <= plan.Version {
		c.received.plan, c.due.whole = f.pools.plan(plan), true
	}
}

// Report takes in a cluster's report.
func (f *Fleet) Report(report *wire.Report) {
	c := f.enqueue(report.Cluster)
	c.received.report, c.due.whole = report, true
}

// Worker takes in an entry of the roster.
func (f *Fleet) Worker(worker *wire.Worker) {
	wasServed := f.Roster.serves(worker.Shard)
	f.Roster.set(worker)
	if f.Roster.serves(worker.Shard) == wasServed {
		return
	}
	for key, c := range f.Clusters.byKey {
		if plan := c.received.plan; plan != nil && plan.Shard == worker.Shard {
			f.enqueue(key).due.whole = true
		}
	}
}

// Sink takes in a sink's progress.
func (f *Fleet) Sink(sink *wire.Sink) {
	f.Sinks[sink.Name] = sink
	if sink.Gone {
		delete(f.Sinks, sink.Name)
	}
}

// CommitMarks takes in what a Git host was told.
func (f *Fleet) CommitMarks(marks *wire.CommitMarks) {
	f.Marks[marks.Sync] = marks
	if marks.Gone {
		delete(f.Marks, marks.Sync)
	}
}

// RetryRevisions queues the clusters that lack a revision.
func (f *Fleet) RetryRevisions() {
	for c := range f.lacking {
		f.enqueue(c.Key).due.whole = true
	}
}

// QueueAll has Assess return an Update for each stored cluster.
func (f *Fleet) QueueAll() {
	for _, c := range f.Clusters.Sorted() {
		f.enqueue(c.Key).due.whole = true
	}
}

// Behind reports whether any cluster is yet to be assessed.
func (f *Fleet) Behind() bool { return len(f.queue) > 0 }

// Revision returns a revision that some cluster's job has, or nil.
func (f *Fleet) Revision(digest api.Digest) *wire.Revision { return f.revisions.get(digest) }

// Pattern takes out of a cluster's message what differs from cluster to cluster, so that one cause has one text.
func (f *Fleet) Pattern(message string, cluster api.Key) string {
	return f.pools.pattern(message, cluster)
}

func (f *Fleet) enqueue(key api.Key) *Cluster {
	c := f.Clusters.byKey[key]
	if c == nil {
		c = newCluster(key, &f.pools, f.revisions)
		f.Clusters.byKey[key] = c
	}
	if !c.due.queued {
		c.due.queued = true
		f.queue = append(f.queue, c)
	}
	return c
}
