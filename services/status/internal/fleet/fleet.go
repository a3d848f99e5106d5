package fleet

import (
	"maps"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Fleet is all that the streams have said, and its totals. A message only marks what it touches. Assess brings the
// totals up to date, and must come before a query. It is not safe for concurrent use.
type Fleet struct {
	relayed relayed
	catalog catalog.Catalog
	planned api.ChangeNumber
	// unplanned has the last change of each object whose plans are yet to come.
	unplanned map[api.Key]api.ChangeNumber
	// fetching is that of the planner's last mark.
	fetching []api.Key
	// sources are those that a GitRepository or OCIRepository owns.
	sources map[api.Digest]*wire.Source
	workers map[api.WorkerID]*wire.Worker
	// staff counts the workers of each shard.
	staff  map[api.Shard]int
	claims map[api.Key]api.WorkerID

	clusters map[api.Key]*member
	// ordered has the stored clusters. It is nil from when one comes or goes until the next query.
	ordered []*member
	// queue has the clusters to assess, and lacking those that were assessed without one of their revisions.
	queue   []*member
	lacking set
	// revisions are those that some job has.
	revisions map[api.Digest]*heldRevision
	pools     pools
	fetch     Revisions

	total sum
	// troubled has the clusters with marks of their own.
	troubled set
	// unprobed has the stored clusters whose plans were made without all that the probes have found.
	unprobed set
	profiles map[api.Key]*reach
	groups   map[api.Key]*group
	twins    twins
	herald   *herald
}

// New returns a fleet that has heard nothing.
func New() *Fleet {
	return &Fleet{
		unplanned: map[api.Key]api.ChangeNumber{}, sources: map[api.Digest]*wire.Source{},
		workers: map[api.WorkerID]*wire.Worker{}, staff: map[api.Shard]int{}, claims: map[api.Key]api.WorkerID{},
		clusters: map[api.Key]*member{}, lacking: set{}, troubled: set{}, unprobed: set{}, revisions: map[api.Digest]*heldRevision{},
		profiles: map[api.Key]*reach{}, groups: map[api.Key]*group{}, twins: twins{},
	}
}

// Stored is the number of the last change.
func (f *Fleet) Stored() api.ChangeNumber { return f.catalog.Number() }

// Planned is the number of the last change whose plans are all in.
func (f *Fleet) Planned() api.ChangeNumber { return f.planned }

// Change takes in a change. Changes must come in order.
func (f *Fleet) Change(change *wire.Change) error {
	touched, err := f.catalog.Fold(change)
	for _, key := range touched {
		if change.Number > f.planned {
			f.unplanned[key] = change.Number
		}
		switch key.Kind {
		case api.KindCluster, api.KindCAPICluster:
			f.storeCluster(key)
		case api.KindClusterGroup:
			f.storeGroup(key)
		default:
		}
	}
	return err
}

func (f *Fleet) storeCluster(key api.Key) {
	m, object := f.touch(key), catalog.Lookup[*api.Cluster](&f.catalog, key)
	if m.object == nil || object == nil || m.object.UID != object.UID {
		m.due.all, f.ordered = true, nil
	}
	m.object, m.due.groups = object, true
}

// Mark takes in the planner's mark.
func (f *Fleet) Mark(mark *wire.Mark) {
	f.planned, f.fetching = max(f.planned, mark.Change), mark.Fetching
	maps.DeleteFunc(f.unplanned, func(_ api.Key, change api.ChangeNumber) bool { return change <= f.planned })
}

// Source takes in the result of a fetch.
func (f *Fleet) Source(source *wire.Source) {
	if source.Gone || source.Owner == (api.Key{}) {
		delete(f.sources, source.ID)
	} else {
		f.sources[source.ID] = source
	}
}

// Plan takes in a plan, unless it has a later one: a cluster that changed its shard has plans on two subjects.
func (f *Fleet) Plan(plan *wire.Plan) {
	m := f.touch(plan.Cluster)
	if last := m.heard.plan; last == nil || last.Incarnation != plan.Incarnation || last.Version <= plan.Version {
		m.heard.plan, m.due.all = f.pools.plan(plan), true
	}
}

// Outcome takes in a unit's outcome.
func (f *Fleet) Outcome(outcome *wire.Outcome) {
	m := f.touch(outcome.Cluster)
	m.noteCleanup(outcome)
	m.assessor.Record(outcome)
	if _, planned := m.assessor.Position(outcome.Profile); !planned {
		m.due.all = true
	}
}

// Report takes in a cluster's report.
func (f *Fleet) Report(report *wire.Report) {
	m := f.touch(report.Cluster)
	m.heard.report, m.due.all = report, true
}

func (f *Fleet) touch(key api.Key) *member {
	m := f.clusters[key]
	if m == nil {
		m = &member{key: key}
		m.assessor = progress.NewAssessor(progress.Facts{Revision: f.revision, Outcomes: store{m, &f.pools}})
		f.clusters[key] = m
	}
	if !m.due.queued {
		m.due.queued, f.queue = true, append(f.queue, m)
	}
	return m
}
