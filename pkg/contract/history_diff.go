package contract

import "github.com/tenderfleet/tender/pkg/api"

// AskHistoryDiff is the question behind `tender history --diff`.
var AskHistoryDiff = Question[HistoryDiffQuery, HistoryDiff]{"historydiff", api.RoleViewer, "How versions of a profile differ"}

// HistoryDiffQuery with neither From nor To asks how each version differs from the one before.
type HistoryDiffQuery struct {
	Profile api.Key `json:"profile"`
	// From is the version before To if it is left out, and To the last version.
	From VersionNumber `json:"from,omitempty"`
	To   VersionNumber `json:"to,omitempty"`
}

// HistoryDiff answers a HistoryDiffQuery, from the oldest version.
type HistoryDiff struct {
	Profile api.Key       `json:"profile"`
	Items   []VersionDiff `json:"items"`
}

// VersionDiff is how two versions differ: in the spec, in objects and in sources.
type VersionDiff struct {
	From        VersionNumber        `json:"from"`
	To          VersionNumber        `json:"to"`
	Differences []RevisionDifference `json:"differences"`
}
