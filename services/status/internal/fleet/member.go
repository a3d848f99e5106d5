package fleet

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// member is one cluster: what the streams say of it, and what it has in the totals.
type member struct {
	key api.Key
	// object is nil for a cluster that is not stored, which counts nowhere.
	object *api.Cluster
	// heard and outcomes may be of any incarnation.
	heard struct {
		plan   *wire.Plan
		report *wire.Report
	}
	outcomes outcomes
	assessor *progress.Assessor
	cleanups []cleanup
	due      due

	// plan and report are those of the stored incarnation, as last assessed.
	plan   *wire.Plan
	report *wire.Report
	// unserved says that the shard has no worker.
	unserved bool
	// cells has one for each job of the plan, and work is their sum.
	cells []cell
	work  tally
	// own is what the cluster counts for besides its cells.
	own     share
	orphans []mark
	// orphaned counts the objects of the orphans.
	orphaned int
	groups   []*group
}

// due is what the next assessment of a cluster has to look at.
type due struct {
	queued, all, groups, news bool
}

func (m *member) connection() wire.Connection {
	if m.report == nil {
		return wire.Connection{}
	}
	return m.report.Connection
}

// worker is empty if none serves the cluster.
func (f *Fleet) worker(m *member) api.WorkerID {
	if id := f.claims[m.key]; f.workers[id] != nil {
		return id
	}
	return ""
}

// position is that of a profile's cell, if the cluster has one.
func (f *Fleet) position(m *member, profile api.Key) (at int, has bool) {
	if r := f.profiles[profile]; r != nil {
		at, has = r.positions[m]
	}
	return at, has
}

// present yields the cluster's cells but those whose withdrawal is over.
func (m *member) present() iter.Seq2[int, *cell] {
	return func(yield func(int, *cell) bool) {
		for i := range m.cells {
			if m.cells[i].state != api.StateRemoved && !yield(i, &m.cells[i]) {
				return
			}
		}
	}
}

// members returns the stored clusters, in order.
func (f *Fleet) members() []*member {
	if f.ordered == nil {
		f.ordered = make([]*member, 0, len(f.clusters))
		for _, m := range f.clusters {
			if m.object != nil {
				f.ordered = append(f.ordered, m)
			}
		}
		slices.SortFunc(f.ordered, byName)
	}
	return f.ordered
}

// storedCluster is for a key that comes from a query.
func (f *Fleet) storedCluster(key api.Key) (*member, error) {
	if m := f.clusters[key]; m != nil && m.object != nil {
		return m, nil
	}
	if key.Kind != api.KindCluster && key.Kind != api.KindCAPICluster {
		return nil, fmt.Errorf("%q is no cluster; write SveltosCluster/NAMESPACE/NAME", strings.TrimSpace(key.String()))
	}
	return nil, f.unknown(key)
}

func byName(a, b *member) int { return a.key.Compare(b.key) }

// set is some clusters.
type set map[*member]struct{}

func (s set) count(m *member, sign int) {
	if sign > 0 {
		s[m] = struct{}{}
	} else {
		delete(s, m)
	}
}

// first returns the first n of some stored clusters. Where they are many, going through the fleet soon meets n.
func first[Value any](f *Fleet, n int, some map[*member]Value) (found []*member) {
	const worthSorting = 128
	if len(some) <= worthSorting {
		return slices.SortedFunc(maps.Keys(some), byName)[:min(n, len(some))]
	}
	for _, m := range f.members() {
		if len(found) == n {
			break
		}
		if _, among := some[m]; among {
			found = append(found, m)
		}
	}
	return found
}
