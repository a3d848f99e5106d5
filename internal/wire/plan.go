package wire

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
)

// Plan is all that one cluster is to have and to lose. It is one message, so no deployer sees half a change.
type Plan struct {
	Cluster api.Key `json:"cluster"`
	// Incarnation is the UID of the SveltosCluster. One that is deleted and made again starts with no record.
	Incarnation types.UID        `json:"incarnation"`
	Shard       api.Shard        `json:"shard"`
	Version     PlanVersion      `json:"version"`
	Epoch       Epoch            `json:"epoch"`
	Change      api.ChangeNumber `json:"change"`
	// Skipped counts the versions just before Version that no plan of this cluster has had.
	Skipped PlanVersion `json:"skipped,omitempty"`
	// Gone says that the cluster was deleted: its work ends and nothing is uninstalled.
	Gone bool `json:"gone,omitempty"`
	// Paused is the reason why the cluster takes no work, if there is one.
	Paused string `json:"paused,omitempty"`
	// Probed says that the plan was made knowing the cluster's version, which selectors and templates may read.
	Probed bool   `json:"probed,omitempty"`
	Access Access `json:"access"`
	// Server is the Identity that the cluster's probes have found. Twinned says that another registered cluster has the same.
	Server  types.UID `json:"server,omitempty"`
	Twinned bool      `json:"twinned,omitempty"`
	// Withdrew is when the cluster last lost an add-on with no approval, which counts against the removal limit.
	Withdrew time.Time `json:"withdrew,omitzero"`
	// TenantsWithdrew has the same for each tenant's add-ons, in order. Withdrew is only for the platform's.
	TenantsWithdrew []Withdrawal `json:"tenantsWithdrew,omitempty"`
	// Retry is the last change that asked for the cluster to be probed at once.
	Retry api.ChangeNumber `json:"retry,omitempty"`
	// Management is the kubeconfig of the management cluster, if a job is Local.
	Management api.Digest `json:"management,omitempty"`
	// Refused lists the management cluster's profiles that Tender could not take in. What they own is left alone.
	Refused []Note `json:"refused,omitempty"`
	// Restored is the change of the last restore that brought the plan back. The cluster may have moved on since.
	Restored api.ChangeNumber `json:"restored,omitempty"`
	// Queries has the blob of each Query that the engine is to answer, by its observer.
	Queries map[api.Key]api.Digest `json:"queries,omitempty"`
	// Jobs are in dependency order: prerequisites first.
	Jobs []Job `json:"jobs,omitempty"`
	// List is the blob through which the plan's message shares its jobs, if it does: see StoredPlan.
	List api.Digest `json:"list,omitempty"`
}

// PlanVersion rises with each plan of a cluster. It skips ahead to the number of the change, so that the clusters which
// one change reaches mostly get the same, and can share their jobs.
type PlanVersion uint64

// Access says how to reach a cluster.
type Access struct {
	// Pull says that the cluster's agent does the work. The plan then names no kubeconfig.
	Pull bool `json:"pull,omitempty"`
	// Join is for the judges of logins. It stays after a move to push mode, so that the agent can let go.
	Join       Join       `json:"join,omitzero"`
	Kubeconfig api.Digest `json:"kubeconfig,omitempty"`
	// Problem says why there is no kubeconfig.
	Problem          string            `json:"problem,omitempty"`
	FailureThreshold int               `json:"failureThreshold"`
	Renewal          *api.TokenRenewal `json:"renewal,omitempty"`
	RenewedAt        time.Time         `json:"renewedAt,omitzero"`
	// Checks is the blob of the cluster's ClusterChecks, if it has any.
	Checks api.Digest `json:"checks,omitempty"`
}

// Job is what one profile wants on one cluster.
type Job struct {
	Profile api.Key `json:"profile"`
	// Tenant is whose profile it is, or was.
	Tenant api.Tenant `json:"tenant,omitzero"`
	// Phase is stored as flags: see MarshalJSON.
	Phase Phase `json:"-"`
	// Generation is the version of the plan in which the job's work last changed, and Change what caused that.
	Generation PlanVersion      `json:"generation"`
	Change     api.ChangeNumber `json:"change"`
	// Trace is the traceparent of that change, and Since when the job got its work.
	Trace string    `json:"trace,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Revision is the blob of the job's Revision. It is empty while a first deployment waits for its turn.
	Revision api.Digest `json:"revision,omitempty"`
	// View is the blob of the cluster as templates see it, if the revision has any.
	View      api.Digest `json:"view,omitempty"`
	DependsOn []api.Key  `json:"dependsOn,omitempty"`
	// Unordered are prerequisites that the job keeps on the cluster but does not wait for, since that would close a cycle.
	Unordered []api.Key `json:"unordered,omitempty"`
	// Formerly are prerequisites that the job has dropped and that leave, once it is deployed without them.
	Formerly []api.Key `json:"formerly,omitempty"`
	// LeaveInPlace says that the add-ons stay when the profile leaves.
	LeaveInPlace bool `json:"leaveInPlace,omitempty"`
	DryRun       bool `json:"dryRun,omitempty"`
	// Local says that the job has, or has had, a unit for the management cluster.
	Local bool `json:"local,omitempty"`
	// Pinned says that later edits do not reach the job, as OneTime asks.
	Pinned bool `json:"pinned,omitempty"`
	// RolesOf is set on the job of a RoleRequest. That tenant's jobs come after it, and leave before it.
	RolesOf api.Tenant `json:"rolesOf,omitzero"`
	// Staged says that a promotion judges the job, so that the worker reports its Standing.
	Staged bool `json:"staged,omitempty"`
	// Verifies says that the job only tests a stage, so that its removal needs no approval.
	Verifies bool `json:"verifies,omitempty"`
	// Inherited says that a trigger has the profile from Sveltos, and withdraws it only once the job has adopted its add-ons.
	Inherited bool `json:"inherited,omitempty"`
	// Paused is the reason why the job does nothing, if there is one.
	Paused string `json:"paused,omitempty"`
	// Granted is the version of the plan that gave the job its slot.
	Granted PlanVersion `json:"granted,omitempty"`
	// AwaitsApprovalSince is the change since which the job's removals wait for approval.
	AwaitsApprovalSince api.ChangeNumber `json:"withheld,omitempty"`
	// MassRemovals lists the units whose major losses, which a worker has reported, wait for approval.
	MassRemovals []api.UnitID `json:"massRemovals,omitempty"`
	// Consent is replaced and never edited, since like clusters share their jobs.
	Consent *Consent `json:"consent,omitempty"`
	// DeleteVolumes says that the profile consents to the deletion of its volumes ahead of time.
	DeleteVolumes bool `json:"deleteVolumes,omitempty"`
	// Asked is, in a restored plan, the last change that gave the job another revision to reach, or withdrew it.
	Asked api.ChangeNumber `json:"asked,omitempty"`
	// Approved is the last change that released the job's units which had diverged from a backup.
	Approved api.ChangeNumber `json:"approved,omitempty"`
	// Kept lists earlier revisions whose add-ons the job has not been cleared to remove.
	Kept []api.Digest `json:"kept,omitempty"`
	// Retry is the last change that asked for the job's failed units to be tried at once.
	Retry api.ChangeNumber `json:"retry,omitempty"`
	// Redeploy is the last change that asked for the job's units to be written again, whatever their records say.
	Redeploy api.ChangeNumber `json:"redeploy,omitempty"`
	// Next is the revision that the job needs a slot for, and NextView its view. What that wants is not removed meanwhile.
	Next     api.Digest `json:"next,omitempty"`
	NextView api.Digest `json:"nextView,omitempty"`
}

// TraceID is the second field of Trace.
func (j *Job) TraceID() string {
	_, rest, _ := strings.Cut(j.Trace, "-")
	id, _, _ := strings.Cut(rest, "-")
	return id
}

// Awaited reports whether the planner wants to hear, in the cluster's Report, when the job is done.
func (j *Job) Awaited() bool {
	return j.IsLeaving() || j.Phase == HasSlot || j.HandsOver() || j.Inherited
}

// MayFollow reports whether another job counts as the prerequisite that this one names. Only its own tenant's and the
// platform's do, so no cycle has two owners.
func (j *Job) MayFollow(prerequisite *Job) bool {
	return prerequisite.Tenant == j.Tenant || prerequisite.Tenant.IsZero()
}

// HandsOver reports whether a job that stays has dropped add-ons for another to take, and may still hold them.
func (j *Job) HandsOver() bool {
	return len(j.Kept) > 0 && j.AwaitsApprovalSince == 0 && !j.IsLeaving() && !j.DryRun && !j.AwaitsSlot()
}
