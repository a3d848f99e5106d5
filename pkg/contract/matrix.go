package contract

import (
	"github.com/tenderfleet/tender/pkg/api"
)

// AskMatrix is the question about clusters and their profiles.
var AskMatrix = Question[MatrixQuery, Matrix]{"matrix", api.RoleViewer, "A page of clusters, with the state of each profile on each"}

// MatrixQuery asks for the clusters that pass all its filters. An empty filter passes every cluster.
type MatrixQuery struct {
	Freshness

	Selector string `json:"selector,omitempty"`
	// Name is any part of a cluster's namespace/name.
	Name  string  `json:"name,omitempty"`
	Group api.Key `json:"group,omitzero"`
	// Profile keeps the clusters that have this profile, and only this profile's column.
	Profile api.Key `json:"profile,omitzero"`
	// State keeps the clusters that have a profile in this state, such as Failed. It may also be one of Ready,
	// Progressing, NotReady, Unreachable, Paused and Held, which are said of the cluster.
	State string `json:"state,omitempty"`
	// Limit is the most rows in the answer: 100 by default, and 1000 at most.
	Limit int `json:"limit,omitempty"`
	// Continue, from an earlier answer, asks for the next page.
	Continue string `json:"continue,omitempty"`
}

// Matrix answers a MatrixQuery, ordered by kind, namespace and name.
type Matrix struct {
	Position Position `json:"position"`
	// Profiles are the columns: those that a cluster on this page has.
	Profiles []api.Key   `json:"profiles"`
	Rows     []MatrixRow `json:"rows"`
	// Total counts the rows of all pages. Continue is empty on the last.
	Total    int    `json:"total"`
	Continue string `json:"continue,omitempty"`
}

// MatrixRow is a cluster, with a cell for each of the matrix's profiles.
type MatrixRow struct {
	ClusterOverview

	Cells []MatrixCell `json:"cells"`
}

// MatrixCell is a profile on a cluster. It is empty where the cluster does not have the profile.
type MatrixCell struct {
	State api.State `json:"state,omitempty"`
	// NotReady says that the profile is Provisioned, and that some object is not ready now.
	NotReady bool `json:"notReady,omitempty"`
	DryRun   bool `json:"dryRun,omitempty"`
	Leaving  bool `json:"leaving,omitempty"`
	// AwaitsApproval says that a removal waits for approval.
	AwaitsApproval bool `json:"held,omitempty"`
	Paused         bool `json:"paused,omitempty"`
	// Message is the start of the reason why the profile is not ready.
	Message string `json:"message,omitempty"`
}
