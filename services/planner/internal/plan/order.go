package plan

import (
	"slices"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// ordered puts prerequisites first.
func (d *jobDraft) ordered() []wire.Job {
	keys := state.Sorted(d.jobs)
	for _, job := range d.jobs {
		job.DependsOn = slices.SortedFunc(slices.Values(job.DependsOn), api.Key.Compare)
	}
	d.breakCycles(keys)
	result, seen := make([]wire.Job, 0, len(keys)), make(map[api.Key]bool, len(keys))
	var visit func([]api.Key)
	visit = func(keys []api.Key) {
		for _, key := range keys {
			if job := d.jobs[key]; job != nil && !seen[key] {
				seen[key] = true
				visit(job.DependsOn)
				result = append(result, *job)
			}
		}
	}
	visit(keys)
	return result
}

// breakCycles is needed though admission refuses cycles: a job that keeps an old dependsOn can still close one. The
// oldest dependency gives way: a leaving job's, or else one that its profile no longer lists.
func (d *jobDraft) breakCycles(keys []api.Key) {
	dependsOn := func(key api.Key) []api.Key {
		if job := d.jobs[key]; job != nil {
			return job.DependsOn
		}
		return nil
	}
	weight := func(from, to api.Key) int {
		switch {
		case d.jobs[from].IsLeaving():
			return 0
		case !slices.Contains(d.profiles.Get(from).Prerequisites, to):
			return 1
		}
		return 2
	}
	for cycle := admission.FindCycle(keys, dependsOn); cycle != nil; cycle = admission.FindCycle(keys, dependsOn) {
		at := 0
		for i := range len(cycle) - 1 {
			if weight(cycle[i], cycle[i+1]) < weight(cycle[at], cycle[at+1]) {
				at = i
			}
		}
		job, prerequisite := d.jobs[cycle[at]], cycle[at+1]
		job.DependsOn = slices.DeleteFunc(job.DependsOn, func(key api.Key) bool { return key == prerequisite })
		if !job.IsLeaving() {
			job.Unordered = append(job.Unordered, prerequisite)
		}
	}
}
