package plan

import (
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// workbench holds one cluster's jobs while they are drafted. A round uses the same for all its clusters, so that a
// draft which turns out like the last plan, or like another cluster's, leaves no garbage.
type workbench struct {
	// entries begin with those of the last jobs, in their order.
	entries   []*entry
	byProfile map[api.Key]*entry
	listed    []wire.Job
}

// entry is one profile on the cluster.
type entry struct {
	profile api.Key
	// last is state.NoJob if the profile had none.
	last *wire.Job
	// job is valid once it is drafted.
	job             wire.Job
	drafted, listed bool
}

func newWorkbench() *workbench { return &workbench{byProfile: map[api.Key]*entry{}} }

func (w *workbench) reset(last []wire.Job) {
	w.entries, w.listed = w.entries[:0], w.listed[:0]
	clear(w.byProfile)
	for i := range last {
		w.add(last[i].Profile, &last[i])
	}
}

func (w *workbench) add(profile api.Key, last *wire.Job) *entry {
	// The entries of earlier clusters are still there, beyond the length.
	var e *entry
	if n := len(w.entries); n < cap(w.entries) {
		e = w.entries[:n+1][n]
	}
	if e == nil {
		e = new(entry)
	}
	e.profile, e.last, e.drafted, e.listed = profile, last, false, false
	w.entries = append(w.entries, e)
	w.byProfile[profile] = e
	return e
}

func (w *workbench) entryOf(profile api.Key) *entry {
	if e := w.byProfile[profile]; e != nil {
		return e
	}
	return w.add(profile, state.NoJob)
}

// job returns nil for a profile whose job is not drafted.
func (w *workbench) job(profile api.Key) *wire.Job {
	if e := w.byProfile[profile]; e != nil && e.drafted {
		return &e.job
	}
	return nil
}

// list adds a drafted job to listed, after its prerequisites.
func (w *workbench) list(e *entry) {
	if !e.drafted || e.listed {
		return
	}
	e.listed = true
	for _, prerequisite := range e.job.DependsOn {
		if other := w.byProfile[prerequisite]; other != nil && e.job.MayFollow(&other.job) {
			w.list(other)
		}
	}
	w.listed = append(w.listed, e.job)
}
