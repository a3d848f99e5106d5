package contract

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
)

// The questions about objects and their work.
var (
	AskList     = Question[ListQuery, Listing]{"objects", api.RoleViewer, "Objects of one kind, with their status"}
	AskSecrets  = Question[ListQuery, Listing]{"secrets", api.RoleAdmin, "Objects with nothing hidden, also of the kinds that only an admin may read, such as Secret (the default)"}
	AskProgress = Question[ProgressQuery, Progress]{"progress", api.RoleViewer, "What is not done yet, in the fleet or of one change"}
)

// Freshness says how new the answer to a query must be.
type Freshness struct {
	// Change delays the answer until that change is planned. Zero means every change stored so far.
	Change api.ChangeNumber `json:"change,omitempty"`
	// After delays the answer, for a few seconds at most, until the status has moved on from an earlier answer.
	After Position `json:"after,omitzero"`
}

// Query is any query that embeds a Freshness.
type Query interface{ Fresh() Freshness }

// Fresh implements Query.
func (f Freshness) Fresh() Freshness { return f }

// Position is how far a status replica has read the streams.
type Position struct {
	Desired, Outcomes uint64
}

// MarshalText gives a form that fits in a URL. Callers treat it as opaque.
func (p Position) MarshalText() ([]byte, error) {
	return []byte(strconv.FormatUint(p.Desired, 10) + "." + strconv.FormatUint(p.Outcomes, 10)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Position) UnmarshalText(text []byte) error {
	first, second, _ := strings.Cut(string(text), ".")
	desired, badFirst := strconv.ParseUint(first, 10, 64)
	outcomes, badSecond := strconv.ParseUint(second, 10, 64)
	if badFirst != nil || badSecond != nil {
		return errors.New("it is not the position of an earlier answer")
	}
	*p = Position{Desired: desired, Outcomes: outcomes}
	return nil
}

// ListQuery asks for objects of one kind. Empty fields select everything.
type ListQuery struct {
	Freshness

	// Kind is required, except where the question has a default.
	Kind      api.Kind `json:"kind,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	Name      string   `json:"name,omitempty"`
	Selector  string   `json:"selector,omitempty"`
	// Brief leaves out the matchingClusters of profiles, which grow with the fleet.
	Brief bool `json:"brief,omitempty"`
	// Limit is the most objects in one answer. Without it there is one answer with all.
	Limit int `json:"limit,omitempty"`
	// Continue, from an earlier answer, asks for the next page.
	Continue string `json:"continue,omitempty"`
}

// Listing answers a ListQuery, ordered by namespace and name.
type Listing struct {
	Position Position          `json:"position"`
	Items    []json.RawMessage `json:"items"`
	// Total counts the objects of all pages.
	Total int `json:"total"`
	// Continue is set if there is another page.
	Continue string `json:"continue,omitempty"`
	// Concealed says that the credentials in some addresses are hidden. The question secrets gives them to an admin.
	Concealed bool `json:"concealed,omitempty"`
}

// ProgressQuery asks how far the fleet, or one change, has come.
type ProgressQuery struct {
	Freshness

	// Objects narrows the question to the work that these objects, or Freshness.Change, affect. A FleetSync stands for its
	// repository and its objects too, and is not done while it refuses its commit.
	Objects         []api.Key `json:"objects,omitempty"`
	ClusterSelector string    `json:"clusterSelector,omitempty"`
	SkipUnreachable bool      `json:"skipUnreachable,omitempty"`
	// Probe first probes those of the clusters that seem done, in case one has been rebuilt. Set it only in the first
	// question of a wait.
	Probe bool `json:"probe,omitempty"`
	// Aborted counts a promotion that is rolled back as done. Otherwise it counts as failed.
	Aborted bool `json:"aborted,omitempty"`
}

// Progress answers a ProgressQuery.
type Progress struct {
	Position Position `json:"position"`
	// Done is true once all that is wanted is Provisioned and all removals are over.
	Done bool `json:"done"`
	// Stuck is true if something is not done, and none of that can get further without an edit or a command.
	Stuck bool `json:"stuck,omitempty"`
	// Fetching is true while a repository that the work depends on is being fetched, or its commit judged.
	Fetching bool `json:"fetching,omitempty"`
	// Clusters counts the clusters that were asked about, and Skipped those left out as unreachable.
	Clusters int `json:"clusters"`
	Skipped  int `json:"skipped,omitempty"`
	// Units counts the units that were asked about, and Provisioned those that are done.
	Units       int `json:"units"`
	Provisioned int `json:"provisioned"`
	// Outstanding names what is not done, worst first, up to a limit; More counts the rest.
	Outstanding []Outstanding `json:"outstanding,omitempty"`
	More        int           `json:"more,omitempty"`
	// Unmatched lists the profiles among ProgressQuery.Objects that no cluster gets.
	Unmatched []api.Key `json:"unmatched,omitempty"`
	// Promotions are those that were asked about. A run is done once it has completed, or awaits an approval or a
	// window. One that is halted or rolled back makes the whole answer Stuck.
	Promotions []PromotionProgress `json:"promotions,omitempty"`
}

// Outstanding is a unit that is not done. With no unit name it stands for a whole profile, and with no profile
// for the whole cluster.
type Outstanding struct {
	Cluster api.Key        `json:"cluster"`
	Profile api.Key        `json:"profile,omitzero"`
	Unit    api.UnitStatus `json:"unit"`
}
