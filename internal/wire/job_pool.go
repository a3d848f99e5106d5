package wire

import (
	"reflect"
	"slices"
)

// recentJobLists is how many kinds of like clusters can take turns and still share their jobs.
const recentJobLists = 16

// JobPool lets the plans of like clusters share one list of jobs, which is most of a plan's room.
type JobPool struct {
	// recent has the latest first.
	recent [][]Job
}

// Share returns an equal list that it was given lately, if there is one, and else keeps what own makes of this one.
// Nobody may edit either afterwards.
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

// sameJobs first compares what mostly differs, which needs no reflection.
func sameJobs(a, b []Job) bool {
	return slices.EqualFunc(a, b, func(x, y Job) bool {
		return x.Generation == y.Generation && x.Revision == y.Revision && x.View == y.View
	}) &&
		reflect.DeepEqual(a, b)
}
