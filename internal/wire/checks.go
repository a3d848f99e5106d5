package wire

import "github.com/tenderfleet/tender/pkg/api"

// CheckJob is the Job of a jobCheck, pinned.
type CheckJob struct {
	// Ref is as the profile has it, and Source is the object that it means.
	Ref    api.JobRef `json:"ref"`
	Source api.Key    `json:"source"`
	// Blob is the Job as JSON.
	Blob api.Digest `json:"blob"`
}

// CheckJob returns nil if the planner could not read the Job.
func (r *Revision) CheckJob(ref api.JobRef) *CheckJob {
	for i := range r.CheckJobs {
		if r.CheckJobs[i].Ref == ref {
			return &r.CheckJobs[i]
		}
	}
	return nil
}

// ClusterChecks are those of a SveltosCluster. They travel as a blob, which clusters with the same checks share.
type ClusterChecks struct {
	Readiness []api.ClusterCheck `json:"readiness,omitempty"`
	Liveness  []api.ClusterCheck `json:"liveness,omitempty"`
}
