package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// UnitRequest is a DeletionRequest in a cluster's Report.
type UnitRequest struct {
	Profile api.Key    `json:"profile"`
	Unit    api.UnitID `json:"unit"`
	contract.DeletionRequest
}

// Consent is what a job may delete without asking again. It ends when the job is given other work.
type Consent struct {
	// Change is the one that was sent with --yes. It covers each major loss that it has caused.
	Change api.ChangeNumber `json:"change,omitempty"`
	// Volumes says that the change was a `tender delete --yes`, which covers their volumes too.
	Volumes bool `json:"volumes,omitempty"`
	// Units are those whose removal the planner has counted, or somebody has approved.
	Units []api.UnitID `json:"units,omitempty"`
	// Requests are the major losses that the planner has permitted, or somebody has approved.
	Requests []api.Digest `json:"requests,omitempty"`
	// Objects are the volumes that may go, and the custom resources that need not be waited for.
	Objects []api.ObjectID `json:"objects,omitempty"`
}

// Grants reports whether the consent answers a request by name. It may be nil.
func (c *Consent) Grants(request contract.DeletionRequest) bool {
	if c == nil {
		return false
	}
	if request.Reason == contract.HoldMajor {
		return slices.Contains(c.Requests, request.ID)
	}
	return !slices.ContainsFunc(request.Objects, func(id api.ObjectID) bool { return !slices.Contains(c.Objects, id) })
}

// NeedsApproval reports whether `tender approve` would answer a request of one of the job's units.
func (j *Job) NeedsApproval(unit api.UnitID, request contract.DeletionRequest) bool {
	return !j.Consent.Grants(request) && (request.Reason != contract.HoldMajor || slices.Contains(j.MassRemovals, unit))
}

// Cleanup says what became of the objects that a unit no longer wanted. It is replaced and never edited.
type Cleanup struct {
	// Time is zero while the work goes on.
	Time time.Time `json:"time,omitzero"`
	// Deleted has the first few, and DeletedCount says how many there are.
	Deleted      []api.ObjectID `json:"deleted,omitempty"`
	DeletedCount int            `json:"deletedCount,omitempty"`
	Left         []LeftObject   `json:"left,omitempty"`
	// LeftBefore is how many of Left an earlier cleanup has told of.
	LeftBefore int `json:"leftBefore,omitempty"`
}

// With returns a cleanup that tells of more objects. The receiver may be nil.
func (c *Cleanup) With(deleted []api.ObjectID, left []LeftObject) *Cleanup {
	next := *cmp.Or(c, &Cleanup{})
	left = slices.DeleteFunc(slices.Clone(left), func(l LeftObject) bool { return slices.Contains(next.Left, l) })
	if len(deleted)+len(left) == 0 {
		return c
	}
	if !next.Time.IsZero() {
		next = Cleanup{Left: next.Left, LeftBefore: len(next.Left)}
	}
	next.DeletedCount += len(deleted)
	next.Deleted = slices.Concat(next.Deleted, deleted[:min(len(deleted), contract.MostNamed-len(next.Deleted))])
	next.Left = slices.Concat(next.Left, left)
	return &next
}

// NameSome names the first few of count objects in a message.
func NameSome(objects []api.ObjectID, count int) string {
	const most = 3
	names := make([]string, min(len(objects), most))
	for i := range names {
		names[i] = objects[i].String()
	}
	if count > len(names) {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), count-len(names))
	}
	return strings.Join(names, ", ")
}

// LeftObject is an object that stays on its cluster, and that its unit no longer answers for.
type LeftObject struct {
	api.ObjectID
	// Reason completes a sentence such as "It was left, because ...".
	Reason string `json:"reason"`
	// Container says that it is a Namespace or CRD, which was left for what it may hold.
	Container bool `json:"container,omitempty"`
}

func (l LeftObject) String() string { return l.ObjectID.String() + " was left, because " + l.Reason }

// TwinsSubject is where the planner says which registered clusters are one API server.
const TwinsSubject = "tender.twins"

// TwinsQuery asks for the registrations of one cluster's API server, that cluster included.
type TwinsQuery struct {
	Cluster api.Key `json:"cluster"`
}

// Twin says where one registration's latest plan is.
type Twin struct {
	Cluster     api.Key     `json:"cluster"`
	Incarnation types.UID   `json:"incarnation"`
	Shard       api.Shard   `json:"shard"`
	Version     PlanVersion `json:"version"`
}
