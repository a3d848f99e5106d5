package wire

import (
	"hash/maphash"
	"reflect"
	"slices"

	"github.com/tenderfleet/tender/internal/recent"
)

// Equal takes an empty list for none, as JSON does.
func (j *Job) Equal(other *Job) bool {
	sameWork := j.Profile == other.Profile && j.Tenant == other.Tenant && j.Revision == other.Revision && j.Phase == other.Phase && j.Next == other.Next
	sameModes := j.LeaveInPlace == other.LeaveInPlace && j.DryRun == other.DryRun && j.Local == other.Local && j.Pinned == other.Pinned
	sameStaging := j.Staged == other.Staged && j.Verifies == other.Verifies && j.Inherited == other.Inherited && j.RolesOf == other.RolesOf
	sameWaits := j.Paused == other.Paused && j.AwaitsApprovalSince == other.AwaitsApprovalSince && j.DeleteVolumes == other.DeleteVolumes
	sameSteering := j.Asked == other.Asked && j.Approved == other.Approved && j.Retry == other.Retry && j.Redeploy == other.Redeploy
	sameOrder := slices.Equal(j.DependsOn, other.DependsOn) && slices.Equal(j.Unordered, other.Unordered) && slices.Equal(j.Formerly, other.Formerly)
	sameRemovals := slices.Equal(j.MassRemovals, other.MassRemovals) && slices.Equal(j.Kept, other.Kept)
	sameConsent := j.Consent == other.Consent || reflect.DeepEqual(j.Consent, other.Consent)
	return sameWork && sameModes && sameStaging && sameWaits && sameSteering && sameOrder && sameRemovals && sameConsent && j.own() == other.own()
}

// SameJobs reports whether two lists are equal. It costs nothing if they are shared.
func SameJobs(a, b []Job) bool {
	if len(a) != len(b) {
		return false
	}
	if len(a) == 0 || &a[0] == &b[0] {
		return true
	}
	for i := range a {
		if !a[i].Equal(&b[i]) {
			return false
		}
	}
	return true
}

// recentJobs is how many jobs, of about 450 bytes each, a pool keeps for sharing.
const recentJobs = 1 << 15

// jobsHash covers the fields in which lists mostly differ.
type jobsHash uint64

var jobsSeed = maphash.MakeSeed()

func hashJobs(jobs []Job) jobsHash {
	var h maphash.Hash
	h.SetSeed(jobsSeed)
	for i := range jobs {
		job := &jobs[i]
		for _, text := range [...]string{job.Profile.Name, string(job.Revision), string(job.View), job.Paused} {
			_, _ = h.WriteString(text) // It never fails.
		}
		maphash.WriteComparable(&h, [...]uint64{uint64(job.Phase), uint64(job.Generation), uint64(job.Change), uint64(job.Granted)})
	}
	return jobsHash(h.Sum64())
}

// JobPool lets the plans of clusters with equal jobs share one list in memory, which nobody may edit. The zero value is ready.
type JobPool struct {
	last  []Job
	lists recent.Map[jobsHash, []Job]
}

// Share returns a recent list that equals jobs. If there is none, it keeps and returns own(jobs).
func (p *JobPool) Share(jobs []Job, own func([]Job) []Job) []Job {
	if len(jobs) == 0 {
		return jobs
	}
	if SameJobs(p.last, jobs) {
		return p.last
	}
	hash := hashJobs(jobs)
	known, _ := p.lists.Get(hash)
	if !SameJobs(known, jobs) {
		known = own(jobs)
		p.lists.Budget = recentJobs
		p.lists.Put(hash, known, len(known))
	}
	p.last = known
	return known
}
