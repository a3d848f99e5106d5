package wire

import "github.com/tenderfleet/tender/pkg/api"

// Events that steer the work and change none of the user's objects. They are an admin's.
const (
	// TypePause carries a PauseRequest, and TypeResume the api.Scope of one.
	TypePause  Type = "dev.tender.work.pause.v1"
	TypeResume Type = "dev.tender.work.resume.v1"
	// TypeRetry and TypeRedeploy carry an api.Scope.
	TypeRetry    Type = "dev.tender.work.retry.v1"
	TypeRedeploy Type = "dev.tender.work.redeploy.v1"
	// TypeApprove carries an Approval.
	TypeApprove Type = "dev.tender.removal.approve.v1"
)

// ExtensionApprove approves the removals that an admin's event causes, however many.
const ExtensionApprove = "approve"

// ExtensionDeleteVolumes consents to the deletion of volumes too. It counts beside ExtensionApprove on a delete event.
const ExtensionDeleteVolumes = "deletevolumes"

// Effects of steering.
const (
	Paused     Effect = "paused"
	Resumed    Effect = "resumed"
	Retried    Effect = "retried"
	Redeployed Effect = "redeployed"
	Approved   Effect = "approved"
)

// PauseRequest asks that no work start within a scope.
type PauseRequest struct {
	api.Scope
	Reason string `json:"reason,omitempty"`
}

// Approval releases the held removals within a scope.
type Approval struct {
	api.Scope
	// Through, if set, leaves those held that a later change caused.
	Through ChangeNumber `json:"through,omitempty"`
	// Clusters, if set, has the approval refused if it would reach more than so many.
	Clusters int `json:"clusters,omitempty"`
	// Requests, if present, leaves out each listed removal whose Request is not among them.
	Requests []Digest `json:"requests,omitzero"`
	// Volumes, if set, makes this a consent to just these volumes, as far as no change after Through removes them.
	// They need not be held yet.
	Volumes []Grant `json:"volumes,omitempty"`
}

// Steering is the part of a change that acts on plans, and not on objects.
type Steering struct {
	// Approves says that the change's own removals are approved.
	Approves bool `json:"approves,omitempty"`
	// DeletesVolumes says that this goes for their volumes too.
	DeletesVolumes bool      `json:"deletesVolumes,omitempty"`
	Approval       *Approval `json:"approval,omitempty"`
	Grants         []Grant   `json:"grants,omitempty"`
	// Retry lists the pairs to try again now. One with no profile is a cluster to probe.
	Retry []api.Scope `json:"retry,omitempty"`
	// Redeploy lists the pairs to write again.
	Redeploy []api.Scope `json:"redeploy,omitempty"`
}

// Acts reports whether the steering does anything without a change to objects.
func (s Steering) Acts() bool {
	return s.Approval != nil || len(s.Grants)+len(s.Retry)+len(s.Redeploy) > 0
}

// AskRemovals is the question about held removals.
var AskRemovals = Question[RemovalsQuery, Removals]{"removals", api.RoleViewer, "The removals that wait for approval"}

// RemovalsQuery asks for the held removals within a scope.
type RemovalsQuery struct{ api.Scope }

// Removals answers a RemovalsQuery.
type Removals struct {
	// Clusters counts those that would lose something.
	Clusters int `json:"clusters"`
	// Through is what an Approval of just these removals has.
	Through ChangeNumber `json:"through,omitempty"`
	Items   []Removal    `json:"items"`
	// Uncompared counts the clusters that have yet to be compared with a restored backup, and may add to the list.
	Uncompared int `json:"uncompared,omitempty"`
}

// Removal is what one change of one profile would take off clusters.
type Removal struct {
	Profile api.Key      `json:"profile"`
	Change  ChangeNumber `json:"change"`
	// Units are the add-ons, on any of the clusters.
	Units    []UnitID `json:"units"`
	Clusters int      `json:"clusters"`
	// Examples are the first few clusters.
	Examples []api.Key `json:"examples"`
	// Reason is set if the units wait since a restore, and may be written as well as removed. It is that of the first.
	Reason string `json:"reason,omitempty"`
	// Request is set if a worker holds back only some objects of the unit.
	Request *DeletionRequest `json:"request,omitempty"`
}
