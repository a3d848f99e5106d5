package wire

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Report is what a deployer says of a cluster as a whole.
type Report struct {
	Cluster     api.Key   `json:"cluster"`
	Incarnation types.UID `json:"incarnation"`
	// Plan is the last plan taken up. No work for an older one starts after this report.
	Plan       PlanVersion `json:"plan"`
	Connection Connection  `json:"connection"`
	// Agent is set by the relay of a cluster in pull mode.
	Agent *AgentReport `json:"agent,omitempty"`
	// Finished gives, for each awaited job that is done, the generation at which it is.
	Finished map[api.Key]PlanVersion `json:"finished,omitempty"`
	// Returned gives the Granted of each job whose cluster proved unreachable before it could use its slot.
	Returned map[api.Key]PlanVersion `json:"returned,omitempty"`
	// Failing lists the profiles that have a failed unit.
	Failing []api.Key `json:"failing,omitempty"`
	// Standings has each job that is Staged.
	Standings map[api.Key]Standing `json:"standings,omitempty"`
	// Facts has one for each of the plan's Queries that the engine has looked into, by its observer.
	Facts map[api.Key]Fact `json:"facts,omitempty"`
	// Changed lists the releases that others have changed.
	Changed []contract.ChangedRelease `json:"changed,omitempty"`
	// Requests are the deletions that the worker holds back. Updating lists the profiles that may yet add to them: they
	// had objects on the cluster when the plan came, and are not deployed as it says.
	Requests []UnitRequest `json:"requests,omitempty"`
	Updating []api.Key     `json:"updating,omitempty"`
	// Compared is the change of the last restore that the cluster was compared with, and Diverged what waits since.
	Compared api.ChangeNumber `json:"surveyed,omitempty"`
	Diverged []Divergence     `json:"diverged,omitempty"`
	// ComparisonFailure says why the last try to compare it has failed.
	ComparisonFailure string `json:"surveyFailure,omitempty"`
	// Gone says that the cluster is forgotten.
	Gone bool `json:"gone,omitempty"`
}

// Returns reports whether the deployer gives the job's slot back. The report may be nil.
func (r *Report) Returns(job *Job) bool {
	return r != nil && job.Phase == HasSlot && r.Returned[job.Profile] == job.Granted && job.Granted != 0
}

// AgentReport is what a relay knows of its cluster's agent.
type AgentReport struct {
	// Version is the agent's release. It is empty until an agent has joined.
	Version string `json:"version,omitempty"`
	// Former says that a deleted cluster of the same name had an agent, which may not have heard of the deletion.
	Former bool `json:"former,omitempty"`
	// LeaseScope is as for AgentLease.
	LeaseScope string `json:"leaseScope,omitempty"`
	// Lacks lists the features that the plan needs and the agent does not have.
	Lacks []string `json:"lacks,omitempty"`
	// Away says that the relay does not hear from an agent. The rest of the report is then as of Connection.LastSeen.
	Away bool `json:"away,omitempty"`
}

// Connection is what the probes found.
type Connection struct {
	// Kubeconfig is the one that the last probe used.
	Kubeconfig api.Digest `json:"kubeconfig,omitempty"`
	// Reachable says that the last probe succeeded.
	Reachable bool   `json:"reachable,omitempty"`
	Version   string `json:"version,omitempty"`
	// Identity is the UID of kube-system, which tells a rebuilt cluster from the one before.
	Identity types.UID `json:"identity,omitempty"`
	// Failures counts the probes, and the rounds of livenessChecks, that have failed in a row.
	Failures int    `json:"failures,omitempty"`
	Message  string `json:"message,omitempty"`
	// CheckFailed says that the cluster answers, and that Message is of one of its checks. If the cluster is Reachable that is
	// a liveness check. A readiness check fails the probe itself, so that the cluster takes no work.
	CheckFailed bool `json:"checkFailed,omitempty"`
	// FailingSince is when the first of the Failures was.
	FailingSince time.Time `json:"failingSince,omitzero"`
	// LastSeen is the last answer before the report was written. Answers alone cause no new report.
	LastSeen time.Time `json:"lastSeen,omitzero"`
	// Expiry is when the credential ends, if it says so, and RenewalFailure why it could not be renewed.
	Expiry         time.Time `json:"expiry,omitzero"`
	RenewalFailure string    `json:"renewalFailure,omitempty"`
}
