package wire

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Outcome is what last happened to one unit on one cluster, and the record of what it has there.
type Outcome struct {
	Cluster     api.Key    `json:"cluster,omitzero"`
	Incarnation types.UID  `json:"incarnation,omitempty"`
	Profile     api.Key    `json:"profile"`
	Unit        api.UnitID `json:"unit"`

	// Inputs is what the unit was asked to be. The state and message count only while that is still wanted.
	Inputs  Inputs    `json:"inputs"`
	State   api.State `json:"state"`
	Message string    `json:"message,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	// Attempts counts the failures in a row. A failure with no NextRetry lasts until the inputs change.
	Attempts  int       `json:"attempts,omitempty"`
	NextRetry time.Time `json:"nextRetry,omitzero"`
	// Retry is the job's when the unit last ran.
	Retry api.ChangeNumber `json:"retry,omitempty"`

	// Undone counts those of the Attempts that wrote an atomic upgrade.
	Undone int `json:"undone,omitempty"`
	// Redeployed is the Redeploy of the last inputs that were written whole.
	Redeployed api.ChangeNumber `json:"redeployed,omitempty"`
	// Changed says what others have done to the release since it was deployed. Release is then what they have left.
	Changed string `json:"changed,omitempty"`
	// PassedJobs are the runs of checks' Jobs that have succeeded in the attempt under way. It is replaced and never edited.
	PassedJobs []api.Digest `json:"passedJobs,omitempty"`
	// Contested is the plan under which the unit was last found in Conflict.
	Contested PlanVersion `json:"contested,omitempty"`

	// Tenant is as whom the unit's objects were last written, and so as whom they are removed.
	Tenant api.Tenant `json:"tenant,omitzero"`
	// Applied is the digest of what was last rendered and applied whole. It is cleared before the next write.
	Applied api.Digest `json:"applied,omitempty"`
	// Objects is all that the unit may have made. It is recorded before the first write.
	Objects []OwnedObject `json:"objects,omitempty"`
	Release *ReleaseState `json:"release,omitempty"`
	Drift   api.Drift     `json:"drift,omitzero"`
	DryRun  *DryRunReport `json:"preview,omitempty"`
	// Requests are the deletions that wait. Cleanup is what the work for Inputs has deleted and left, and outlasts the
	// record in an outcome that is Removed.
	Requests []contract.DeletionRequest `json:"requests,omitempty"`
	Cleanup  *Cleanup                   `json:"cleanup,omitempty"`

	// Change asked for Inputs, and TraceID names its trace.
	Change  api.ChangeNumber `json:"change,omitempty"`
	TraceID string           `json:"traceID,omitempty"`
	// Health and History are as in api.UnitStatus. They are replaced and never edited, so copies may share them.
	Health  *api.Health      `json:"health,omitempty"`
	History []api.Conclusion `json:"history,omitempty"`
	// Lapse is set while the objects are not ready, if they have been before. It is replaced and never edited.
	Lapse *Lapse `json:"lapse,omitempty"`
	// Confidential says that the unit was made with a Secret's values, which the status of its objects may quote.
	Confidential bool `json:"confidential,omitempty"`
	// MakesSecrets says that Secrets are among its objects, whose values such a status may quote too.
	MakesSecrets bool `json:"makesSecrets,omitempty"`
	// Withheld is the whole of what Message and Preview give only in part. It may quote a Secret.
	Withheld string `json:"withheld,omitempty"`
}

// Lapse tells a unit that has stopped being ready from one that is starting for the first time.
type Lapse struct {
	Since time.Time `json:"since"`
	// InRollout says that it began with a deployment of the unit.
	InRollout bool `json:"inRollout,omitempty"`
}

// Inputs identifies what is asked of a unit.
type Inputs struct {
	Unit api.Digest `json:"unit,omitempty"`
	View api.Digest `json:"view,omitempty"`
	// Redeploy is the job's.
	Redeploy api.ChangeNumber `json:"redeploy,omitempty"`
	// Leaving asks for the unit's removal, and LeaveInPlace for its add-ons to stay even so.
	Leaving      bool `json:"leaving,omitempty"`
	LeaveInPlace bool `json:"leaveInPlace,omitempty"`
	DryRun       bool `json:"dryRun,omitempty"`
}

// OwnedObject is an object that a unit answers for.
type OwnedObject struct {
	api.ObjectID
	Version string `json:"version,omitempty"`
	// Stale says that the unit no longer wants the object, and has yet to remove it.
	Stale bool `json:"stale,omitempty"`
	// StaleSince is the change that made it so.
	StaleSince api.ChangeNumber `json:"staleSince,omitempty"`
	// UnitSize is how many objects the unit wanted just before, which tells a major loss from an ordinary one.
	UnitSize int `json:"unitSize,omitempty"`
	// Permitted says that the object is no part of a major loss that has yet to be permitted.
	Permitted bool `json:"permitted,omitempty"`
	// Unread says that the object went on record for a try at creating it, with no read before. It may be somebody else's.
	Unread bool `json:"unread,omitempty"`
	// Former is the mark of the unit that the object came from, which it carries until it is written again.
	Former Owner `json:"former,omitempty"`
	// Defines is the kind of a CustomResourceDefinition, as Kind.group.
	Defines string `json:"defines,omitempty"`
	// Fields sums up which fields were Tender's after its last write. Whoever changes one takes it over.
	Fields string `json:"fields,omitempty"`
	// Hash begins the mark of content that a plain object was last written with. After a restore it shows what has moved on.
	Hash string `json:"hash,omitempty"`
	// Replicas is the spec.replicas that was wanted at the last write, whether or not an autoscaler's number stayed.
	Replicas string `json:"replicas,omitempty"`
	// Mounts are a workload's ConfigMap and Secret volumes, and Mounted sums up their content as its pods know it.
	Mounts  []api.ObjectID `json:"mounts,omitempty"`
	Mounted api.Digest     `json:"mounted,omitempty"`
}

// Owner is the mark by which an object on a cluster tells whose it is.
type Owner string

// ReleaseState describes the deployed revision of a release.
type ReleaseState struct {
	Revision   int        `json:"revision"`
	Chart      api.Digest `json:"chart"`
	Values     api.Digest `json:"values"`
	Version    string     `json:"version"`
	AppVersion string     `json:"appVersion,omitempty"`
	Icon       string     `json:"icon,omitempty"`
	// Name is the chart's own. Origin is where Tender had the chart from, and nil if somebody else deployed it. Older
	// records lack both.
	Name   string                `json:"name,omitempty"`
	Origin *contract.ChartOrigin `json:"origin,omitempty"`
	// Options covers those of the options that can ask for more of a deployed release. Older records lack it.
	Options api.Digest `json:"options,omitempty"`
	// Skipped is what those options have left out.
	Skipped Skips `json:"skipped,omitzero"`
	// Confidential says that the revision's values may hold a Secret's, so that their digest is not for viewers.
	Confidential bool `json:"confidential,omitempty"`
}

// Skips are the parts of a chart that options leave out.
type Skips struct {
	CRDs         bool `json:"crds,omitempty"`
	InstallHooks bool `json:"installHooks,omitempty"`
	UpgradeHooks bool `json:"upgradeHooks,omitempty"`
}

// DryRunReport is what a unit in DryRun would do.
type DryRunReport struct {
	Release *api.ReleaseReport   `json:"release,omitempty"`
	Objects []api.ResourceReport `json:"objects,omitempty"`
}
