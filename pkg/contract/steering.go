package contract

import (
	"github.com/tenderfleet/tender/pkg/api"
)

// Events that steer the work and change none of the user's objects. An admin may send them, and a tenant for its own profiles.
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

// ExtensionApprove approves the removals that an admin's or a tenant's event causes, however many.
const ExtensionApprove = "approve"

// ExtensionDeleteVolumes consents to the deletion of volumes too. It counts only on a delete event that also has ExtensionApprove.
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

// Grant adds to the consent of one profile's jobs on some clusters.
type Grant struct {
	Profile  api.Key        `json:"profile"`
	Clusters []api.Key      `json:"clusters"`
	Request  api.Digest     `json:"request,omitempty"`
	Objects  []api.ObjectID `json:"objects,omitempty"`
}

// Approval releases the removals within a scope that wait for approval.
type Approval struct {
	api.Scope
	// Tenant, if set, leaves out the removals of all others. A tenant's own approval always has it.
	Tenant api.Tenant `json:"tenant,omitzero"`
	// Through, if set, leaves out the removals that a later change caused.
	Through api.ChangeNumber `json:"through,omitempty"`
	// Clusters, if set, refuses the approval if it would reach more than so many clusters.
	Clusters int `json:"clusters,omitempty"`
	// Requests, if present, leaves out each listed removal whose Request is not among them.
	Requests []api.Digest `json:"requests,omitzero"`
	// Volumes, if set, makes this a consent to just these volumes, as far as no change after Through removes them.
	// They need not be waiting for approval yet.
	Volumes []Grant `json:"volumes,omitempty"`
}
