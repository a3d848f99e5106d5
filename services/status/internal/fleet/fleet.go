// Package fleet folds changes, plans and outcomes into status. It does no I/O and reads no clock.
package fleet

import (
	"iter"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Fleet is all that the streams have said. Taking a message in costs the same however large the fleet is; the work is
// left for Assess, which must come before a query. It is not safe for concurrent use.
type Fleet struct {
	catalog catalog.Catalog
	planned wire.ChangeNumber
	// unplanned has the last change of each object whose plans are yet to come.
	unplanned map[api.Key]wire.ChangeNumber
	clusters  map[api.Key]*record
	dirty     map[api.Key]bool
	// sources are those that a GitRepository or OCIRepository owns.
	sources map[wire.Digest]*wire.Source
	workers map[wire.WorkerID]*wire.Worker
	// staff counts the workers of each shard.
	staff  map[wire.Shard]int
	claims map[api.Key]wire.WorkerID
}

// record is what the streams say of one cluster, which may be of several incarnations.
type record struct {
	plan     *wire.Plan
	report   *wire.Report
	outcomes progress.Outcomes
	pairs    []progress.Pair
}

// New returns a fleet that has heard nothing.
func New() *Fleet {
	return &Fleet{
		unplanned: map[api.Key]wire.ChangeNumber{}, clusters: map[api.Key]*record{},
		dirty: map[api.Key]bool{}, sources: map[wire.Digest]*wire.Source{},
		workers: map[wire.WorkerID]*wire.Worker{}, staff: map[wire.Shard]int{}, claims: map[api.Key]wire.WorkerID{},
	}
}

// Stored is the number of the last change.
func (f *Fleet) Stored() wire.ChangeNumber { return f.catalog.Number() }

// Planned is the number of the last change whose plans are all in.
func (f *Fleet) Planned() wire.ChangeNumber { return f.planned }

// Change takes in a change. Changes must come in order.
func (f *Fleet) Change(change *wire.Change) error {
	touched, err := f.catalog.Fold(change)
	if change.Number > f.planned {
		for _, key := range touched {
			f.unplanned[key] = change.Number
		}
	}
	return err
}

// Mark takes in the planner's mark.
func (f *Fleet) Mark(mark *wire.Mark) {
	f.planned = max(f.planned, mark.Change)
	maps.DeleteFunc(f.unplanned, func(_ api.Key, change wire.ChangeNumber) bool { return change <= f.planned })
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
	r := f.touch(plan.Cluster)
	if r.plan == nil || r.plan.Incarnation != plan.Incarnation || r.plan.Version <= plan.Version {
		r.plan = plan
	}
}

// Outcome takes in a unit's outcome.
func (f *Fleet) Outcome(outcome *wire.Outcome) { f.touch(outcome.Cluster).outcomes.Record(outcome) }

// Report takes in a cluster's report.
func (f *Fleet) Report(report *wire.Report) { f.touch(report.Cluster).report = report }

func (f *Fleet) touch(key api.Key) *record {
	if f.clusters[key] == nil {
		f.clusters[key] = &record{outcomes: progress.Outcomes{}}
	}
	f.dirty[key] = true
	return f.clusters[key]
}

// Assess works out the clusters that messages have touched. A cluster for which revision returns nil is tried again
// the next time.
func (f *Fleet) Assess(revision func(wire.Digest) *wire.Revision) {
	for key := range f.dirty {
		r := f.clusters[key]
		switch planless := r.plan == nil || r.plan.Gone; {
		case planless && r.report != nil && r.report.Gone:
			f.forget(key, r)
		case planless:
			r.pairs = nil
		default:
			r.pairs = progress.Assess(progress.Facts{Plan: r.plan, Revision: revision, Outcomes: r.outcomes, Report: r.report, Unserved: f.staff[r.plan.Shard] == 0})
		}
		if !slices.ContainsFunc(r.pairs, func(p progress.Pair) bool { return p.Revision == nil && p.Job.Revision != "" }) {
			delete(f.dirty, key)
		}
	}
}

// forget drops a deleted cluster, but not what a new one of its name has done ahead of its plan.
func (f *Fleet) forget(key api.Key, r *record) {
	for profile, units := range r.outcomes {
		maps.DeleteFunc(units, func(_ wire.UnitID, o *wire.Outcome) bool { return o.Incarnation == r.report.Incarnation })
		if len(units) == 0 {
			delete(r.outcomes, profile)
		}
	}
	if r.plan, r.report, r.pairs = nil, nil, nil; len(r.outcomes) == 0 {
		delete(f.clusters, key)
	}
}

// member is a stored cluster, with as much of its record as is of its incarnation.
type member struct {
	key    api.Key
	object *api.Cluster
	record
	// worker is empty if none serves the cluster, and unserved says that its whole shard has none.
	worker   wire.WorkerID
	unserved bool
}

// members yields the stored clusters of a namespace, or of all, in no order.
func (f *Fleet) members(namespace string) iter.Seq[*member] {
	return func(yield func(*member) bool) {
		for key, entry := range f.catalog.Clusters() {
			if (namespace == "" || key.Namespace == namespace) && !yield(f.member(key, entry.Object.(*api.Cluster))) {
				return
			}
		}
	}
}

func (f *Fleet) member(key api.Key, object *api.Cluster) *member {
	m := &member{key: key, object: object}
	r := f.clusters[key]
	if r == nil {
		return m
	}
	m.outcomes = r.outcomes
	if r.plan != nil && !r.plan.Gone && r.plan.Incarnation == object.UID {
		m.plan, m.pairs, m.unserved = r.plan, r.pairs, f.staff[r.plan.Shard] == 0
	}
	if f.workers[f.claims[key]] != nil {
		m.worker = f.claims[key]
	}
	if r.report != nil && !r.report.Gone && r.report.Incarnation == object.UID {
		m.report = r.report
	}
	return m
}

// present yields the cluster's pairs but those whose withdrawal is over.
func (m *member) present() iter.Seq[*progress.Pair] {
	return func(yield func(*progress.Pair) bool) {
		for i := range m.pairs {
			if m.pairs[i].State != api.StateRemoved && !yield(&m.pairs[i]) {
				return
			}
		}
	}
}

func (m *member) connection() wire.Connection {
	if m.report == nil {
		return wire.Connection{}
	}
	return m.report.Connection
}
