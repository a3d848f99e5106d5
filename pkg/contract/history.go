package contract

import (
	"encoding/json"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// TypeRollback carries a RollbackRequest, and TypeHistory a History.
const (
	TypeRollback Type = "dev.tender.profile.rollback.v1"
	TypeHistory  Type = "dev.tender.history.set.v1"
)

// RolledBack is the effect of a rollback.
const RolledBack Effect = "rolled back"

// VersionNumber counts a profile's versions, from 1.
type VersionNumber int

// RollbackRequest asks for an earlier version of a profile.
type RollbackRequest struct {
	Profile api.Key `json:"profile"`
	// To is the version before the last if it is left out.
	To VersionNumber `json:"to,omitempty"`
}

// AskHistory is the question about a profile's past.
var AskHistory = Question[HistoryQuery, Versions]{"history", api.RoleViewer, "Who changed a profile, and when"}

// HistoryQuery asks for the versions of a profile, which may have been deleted in the last seven days.
type HistoryQuery struct {
	Profile api.Key `json:"profile"`
	// Version also asks for the documents of that version.
	Version VersionNumber `json:"version,omitempty"`
}

// Versions answers a HistoryQuery.
type Versions struct {
	Profile api.Key `json:"profile"`
	// Items begin with the oldest version. They are empty for a profile that Tender does not know.
	Items []VersionHead `json:"items"`
	// Bridged says that the profile belongs to the bridge, and so is rolled back in the management cluster.
	Bridged bool `json:"bridged,omitempty"`
	// FleetSync is set if the profile belongs to one, and so is rolled back by a commit.
	FleetSync api.Key `json:"fleetSync,omitzero"`
	// Documents are the profile as it was, and the objects that it referred to and that differ now.
	Documents []json.RawMessage `json:"documents,omitempty"`
	// Notes say what else differs: Secrets, which are not shown, objects that did not exist, and fetched content.
	Notes []string `json:"notes,omitempty"`
}

// VersionHead is a version as users see it.
type VersionHead struct {
	Number VersionNumber    `json:"number"`
	Change api.ChangeNumber `json:"change,omitempty"`
	Time   time.Time        `json:"time"`
	// Author is a person as provider:name, or the name of a token, or admin for the root token, or bridge, or a FleetSync. Source is that of the event.
	Author string `json:"author,omitempty"`
	Source string `json:"source,omitempty"`
	// Commit is the one that a FleetSync has taken in.
	Commit  *api.Commit `json:"commit,omitempty"`
	Cause   string      `json:"cause"`
	Deleted bool        `json:"deleted,omitempty"`
}
