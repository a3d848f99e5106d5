package contract

import (
	"github.com/tenderfleet/tender/pkg/api"
)

// AskNames is the question behind a name on the command line, and behind a search box.
var AskNames = Question[NamesQuery, Names]{"names", api.RoleViewer, "The objects that have a name, and those whose names are like it"}

// NamesQuery looks a name up, in every namespace. It does not look among Secrets and Tokens.
type NamesQuery struct {
	Freshness

	Kinds []api.Kind `json:"kinds"`
	Name  string     `json:"name"`
}

// Names answers a NamesQuery. A deleted profile counts until it has left its clusters.
type Names struct {
	// Exact has the first hundred that have the name.
	Exact []api.Key `json:"exact"`
	// Similar has up to ten others, the nearest first: those of which the name may be a misspelling, and those
	// that contain the name.
	Similar []api.Key `json:"similar"`
}
