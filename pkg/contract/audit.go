package contract

import (
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// AskAudit is the question of who did what.
var AskAudit = Question[AuditQuery, AuditTrail]{"audit", api.RoleAdmin, "Who changed or steered what, and when"}

// AuditQuery asks for the entries that pass all its filters.
type AuditQuery struct {
	// By is a token's name, or a person's with or without the provider.
	By     string `json:"by,omitempty"`
	Action Action `json:"action,omitempty"`
	// Kind, Namespace and Name must all fit one of an entry's objects. The answer then has only the objects that fit.
	Kind      api.Kind `json:"kind,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	Name      string   `json:"name,omitempty"`
	// Since is the first moment that counts, and Until the first that does not.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Limit is 100 if it is left out, and at most 1,000.
	Limit int `json:"limit,omitempty"`
	// Continue is that of the page before.
	Continue api.ChangeNumber `json:"continue,omitempty"`
}

// AuditTrail answers an AuditQuery.
type AuditTrail struct {
	// Items begin with the newest.
	Items []AuditEntry `json:"items"`
	// Continue is set while older entries may pass the filters. A page may then be short, or empty.
	Continue api.ChangeNumber `json:"continue,omitempty"`
}

// AuditEntry tells of one change. It names objects, and has nothing of their content.
type AuditEntry struct {
	Change api.ChangeNumber `json:"change"`
	Time   time.Time        `json:"time"`
	// By is the author, as in a profile's history.
	By string `json:"by"`
	// Session is set if a person or a job had signed in.
	Session Sender `json:"session,omitempty"`
	Action  Action `json:"action"`
	// Detail is such as a pause's reason, a promotion's stage or a commit's revision.
	Detail  string   `json:"detail,omitempty"`
	Objects []Result `json:"objects,omitempty"`
}

// Action is what an author did.
type Action string

// The actions.
const (
	ActionApply    Action = "apply"
	ActionDelete   Action = "delete"
	ActionLabel    Action = "label"
	ActionAnnotate Action = "annotate"
	ActionRegister Action = "register"
	ActionApprove  Action = "approve"
	ActionPause    Action = "pause"
	ActionResume   Action = "resume"
	ActionPromote  Action = "promote"
	ActionAbort    Action = "abort"
	ActionRetry    Action = "retry"
	ActionRedeploy Action = "redeploy"
	ActionRollback Action = "rollback"
	ActionCommit   Action = "commit"
	ActionSync     Action = "sync"
	ActionRenew    Action = "renew"
	ActionSignIn   Action = "sign-in"
	ActionSignOut  Action = "sign-out"
	ActionRestore  Action = "restore"
)

// Actions lists them all.
func Actions() []Action {
	return []Action{
		ActionApply, ActionDelete, ActionLabel, ActionAnnotate, ActionRegister, ActionApprove, ActionPause, ActionResume, ActionPromote, ActionAbort,
		ActionRetry, ActionRedeploy, ActionRollback, ActionCommit, ActionSync, ActionRenew, ActionSignIn, ActionSignOut, ActionRestore,
	}
}
