package wire

import (
	"errors"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/recent"
	"github.com/tenderfleet/tender/pkg/api"
)

// StoredPlan is a plan as the store has it. Clusters with the same jobs share them as a blob, which List names. The
// message is then a small head, with no Jobs.
type StoredPlan struct {
	Plan
	// Own has what the list leaves out, since it holds for this cluster alone.
	Own []OwnFields `json:"own,omitempty"`
}

// OwnFields are those of some jobs of a shared list, on one cluster.
type OwnFields struct {
	// Jobs are positions in the list.
	Jobs []int `json:"jobs"`
	ownFields
}

// ownFields are the fields of a Job in which like clusters may differ.
type ownFields struct {
	// The cause is zero if the list has it.
	jobCause
	View     api.Digest  `json:"view,omitempty"`
	NextView api.Digest  `json:"nextView,omitempty"`
	Granted  PlanVersion `json:"granted,omitempty"`
}

// jobCause says when and why a job got its work. An edit of a profile gives all its clusters the same. A cluster's
// registration, or its new label, is a cause of its own.
type jobCause struct {
	Generation PlanVersion      `json:"generation,omitempty"`
	Change     api.ChangeNumber `json:"change,omitempty"`
	Trace      string           `json:"trace,omitempty"`
	Since      time.Time        `json:"since,omitzero"`
}

func (j *Job) own() ownFields {
	// Times in UTC compare as values.
	return ownFields{jobCause{j.Generation, j.Change, j.Trace, j.Since.UTC()}, j.View, j.NextView, j.Granted}
}

func (j *Job) setCause(c jobCause) {
	j.Generation, j.Change, j.Trace, j.Since = c.Generation, c.Change, c.Trace, c.Since
}

// JobList is the blob of a shared list.
type JobList struct {
	Jobs []Job `json:"jobs"`
}

// Whole returns the plan with its jobs. The list is the blob that List names, or nil if that is empty. The plan may share
// its jobs with the list.
func (s *StoredPlan) Whole(list *JobList) (*Plan, error) {
	plan := s.Plan
	if list == nil {
		return &plan, nil
	}
	plan.Jobs = list.Jobs
	if len(s.Own) > 0 {
		plan.Jobs = slices.Clone(list.Jobs)
	}
	for _, own := range s.Own {
		for _, at := range own.Jobs {
			if at < 0 || at >= len(plan.Jobs) {
				return nil, errors.New("a plan names a job that its list lacks")
			}
			job := &plan.Jobs[at]
			job.View, job.NextView, job.Granted = own.View, own.NextView, own.Granted
			if own.jobCause != (jobCause{}) {
				job.setCause(own.jobCause)
			}
		}
	}
	return &plan, nil
}

const (
	// fewestShared jobs are worth a blob.
	fewestShared = 4
	// recentCauses is how many a PlanWriter remembers.
	recentCauses = 1 << 14
)

// PlanWriter finds the lists of jobs that are worth sharing. The zero value is ready.
type PlanWriter struct {
	// causes gives the only cluster that has had each cause so far, or the zero key if there are more.
	causes recent.Map[jobCause, api.Key]
	lists  recent.Map[jobsHash, *knownList]
	// last is the latest list that needed no own fields, which the plans of one round mostly have again.
	last *knownList
}

type knownList struct {
	jobs []Job
	// first is the first cluster that had it. The blob is made when another has it too.
	first  api.Key
	blob   []byte
	digest api.Digest
}

// Write sets the plan's List, and returns the body of its message. If the plan shares its jobs, it also returns their blob,
// which must be stored before the message.
func (w *PlanWriter) Write(plan *Plan) (body, blob []byte) {
	plan.List = ""
	if len(plan.Jobs) < fewestShared {
		return Canonical(plan), nil
	}
	list, head := w.last, StoredPlan{Plan: *plan}
	if list == nil || !SameJobs(list.jobs, plan.Jobs) {
		var common []Job
		common, head.Own = w.split(plan)
		list = w.find(common, plan.Cluster)
		if head.Own == nil {
			w.last = list
		}
	}
	if list.blob == nil && list.first == plan.Cluster {
		return Canonical(plan), nil
	}
	if list.blob == nil {
		list.blob = Canonical(JobList{list.jobs})
		list.digest = Sum(list.blob)
	}
	plan.List = list.digest
	head.List, head.Jobs = list.digest, nil
	return Canonical(head), list.blob
}

// split takes out of a plan's jobs what other clusters do not have.
func (w *PlanWriter) split(plan *Plan) (common []Job, own []OwnFields) {
	common = slices.Clone(plan.Jobs)
	groups := map[ownFields]int{}
	for at := range common {
		job := &common[at]
		fields := job.own()
		if w.isShared(fields.jobCause, plan.Cluster) {
			fields.jobCause = jobCause{}
		} else {
			job.setCause(jobCause{})
		}
		job.View, job.NextView, job.Granted = "", "", 0
		if fields == (ownFields{}) {
			continue
		}
		group, known := groups[fields]
		if !known {
			group = len(own)
			groups[fields] = group
			own = append(own, OwnFields{ownFields: fields})
		}
		own[group].Jobs = append(own[group].Jobs, at)
	}
	return common, own
}

// isShared reports whether more than one cluster has had a cause.
func (w *PlanWriter) isShared(cause jobCause, cluster api.Key) bool {
	w.causes.Budget = recentCauses
	only, known := w.causes.Get(cause)
	switch {
	case !known:
		w.causes.Put(cause, cluster, 1)
	case only != cluster && only != api.Key{}:
		w.causes.Put(cause, api.Key{}, 1)
	}
	return known && only != cluster
}

func (w *PlanWriter) find(jobs []Job, cluster api.Key) *knownList {
	hash := hashJobs(jobs)
	list, _ := w.lists.Get(hash)
	if list == nil || !SameJobs(list.jobs, jobs) {
		list = &knownList{jobs: jobs, first: cluster}
		w.lists.Budget = recentJobs
		w.lists.Put(hash, list, len(jobs))
	}
	return list
}
