package wire

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"sync"

	"k8s.io/utils/lru"
)

// Clusters with the same profiles have equal lists of jobs, and the list is most of a plan. The types here let their
// plans share one list, which nobody may edit.

// recentJobLists is how many different lists can take turns and still be shared.
const recentJobLists = 16

// PlanReader decodes plans, and each recent list of jobs only once. The zero value is ready, and is safe for
// concurrent use.
type PlanReader struct {
	setUp sync.Once
	// jobs maps the JSON of a list to the list.
	jobs *lru.Cache
}

// Read gives what Decode would.
func (r *PlanReader) Read(data []byte) (*Plan, error) {
	r.setUp.Do(func() { r.jobs = lru.New(recentJobLists) })
	stored, err := Decode[struct {
		*Plan
		Jobs json.RawMessage `json:"jobs"`
	}](data)
	if err != nil {
		return nil, err
	}
	plan, text := cmp.Or(stored.Plan, &Plan{}), string(stored.Jobs)
	if text == "" {
		return plan, nil
	}
	if known, found := r.jobs.Get(text); found {
		plan.Jobs = known.([]Job)
		return plan, nil
	}
	jobs, err := Decode[[]Job](stored.Jobs)
	if err != nil {
		return nil, err
	}
	plan.Jobs = slices.Clone(*jobs)
	r.jobs.Add(text, plan.Jobs)
	return plan, nil
}

// JobPool does the same for lists that are already in memory.
type JobPool struct {
	// recent has the latest first.
	recent [][]Job
}

// Share returns a recent list that equals jobs. If there is none, it keeps and returns own(jobs).
func (p *JobPool) Share(jobs []Job, own func([]Job) []Job) []Job {
	if len(jobs) == 0 {
		return jobs
	}
	at := slices.IndexFunc(p.recent, func(known []Job) bool { return sameJobs(known, jobs) })
	if at >= 0 {
		jobs = p.recent[at]
		p.recent = slices.Delete(p.recent, at, at+1)
	} else {
		jobs = own(jobs)
	}
	p.recent = slices.Insert(p.recent[:min(len(p.recent), recentJobLists-1)], 0, jobs)
	return jobs
}

// sameJobs first compares the fields that usually differ, which needs no reflection.
func sameJobs(a, b []Job) bool {
	alike := func(x, y Job) bool {
		return x.Generation == y.Generation && x.Revision == y.Revision && x.View == y.View
	}
	return slices.EqualFunc(a, b, alike) && reflect.DeepEqual(a, b)
}
