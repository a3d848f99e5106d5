package contract

import (
	"github.com/tenderfleet/tender/pkg/api"
)

// HoldReason says why a deletion waits.
type HoldReason string

// The reasons.
const (
	// HoldMajor is for more than half of a unit's objects. The planner permits that, unless it is part of a mass removal.
	HoldMajor HoldReason = "Major"
	// HoldVolume is for objects that take a volume's data along.
	HoldVolume HoldReason = "Volume"
	// HoldFinalizer is for custom resources that are being deleted. The workloads that leave with them wait too.
	HoldFinalizer HoldReason = "Finalizer"
)

// DeletionRequest is some deletions of one unit that a worker holds back, all for one reason.
type DeletionRequest struct {
	Reason HoldReason `json:"reason"`
	// ID is a digest of the unit, the reason and all the objects. Clusters that ask for the same deletions have the same ID.
	ID api.Digest `json:"id"`
	// Objects has only the first few of a major loss, and Count says how many there are.
	Objects []api.ObjectID `json:"objects"`
	Count   int            `json:"count"`
	// Finalizers are those that the custom resources still have.
	Finalizers []string `json:"finalizers,omitempty"`
}

// AskRemovals is the question about removals that wait for approval.
var AskRemovals = Question[RemovalsQuery, Removals]{"removals", api.RoleViewer, "The removals that wait for approval"}

// RemovalsQuery asks for the removals within a scope that wait for approval.
type RemovalsQuery struct{ api.Scope }

// Removals answers a RemovalsQuery.
type Removals struct {
	// Clusters counts the clusters that would lose something.
	Clusters int `json:"clusters"`
	// Through is the value to put in an Approval that covers just these removals.
	Through api.ChangeNumber `json:"through,omitempty"`
	Items   []Removal        `json:"items"`
	// Uncompared counts the clusters that have yet to be compared with a restored backup, and may add to the list.
	Uncompared int `json:"uncompared,omitempty"`
}

// Removal is what one change of one profile would take off clusters.
type Removal struct {
	Profile api.Key          `json:"profile"`
	Change  api.ChangeNumber `json:"change"`
	// Units are the add-ons, on any of the clusters.
	Units    []api.UnitID `json:"units"`
	Clusters int          `json:"clusters"`
	// Examples are the first few clusters.
	Examples []api.Key `json:"examples"`
	// Reason is set if the units wait since a restore, and may be written as well as removed. It is the first unit's reason.
	Reason string `json:"reason,omitempty"`
	// Request is set if a worker holds back only some objects of the unit.
	Request *DeletionRequest `json:"request,omitempty"`
}
