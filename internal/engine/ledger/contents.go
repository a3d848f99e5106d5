package ledger

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
)

// Contents says what a Namespace or CRD would take along.
type Contents struct {
	// Staying lists what it holds that is not leaving.
	Staying []api.ObjectID
	// Unknown, if set, says why it cannot be looked into.
	Unknown string
}

// Member is an object in a Namespace or of a CRD, or the owner of one.
type Member struct {
	ID  api.ObjectID
	UID types.UID
	// Owners are those of its owner references. One that is no member does not exist.
	Owners []types.UID
	// Release is set on one of Helm's records.
	Release api.ObjectID
	// Outside says that it is only an owner.
	Outside bool
	// Standard says that Kubernetes puts it in every namespace.
	Standard          bool
	Kept, Terminating bool
}

// Staying lists the members that would outlive the leaving objects. What is owned goes with the last of its owners.
func Staying(members []Member, leaving map[api.ObjectID]bool) (staying []api.ObjectID) {
	byUID := make(map[types.UID]*Member, len(members))
	for i := range members {
		byUID[members[i].UID] = &members[i]
	}
	known := map[types.UID]bool{}
	var stays func(types.UID) bool
	stays = func(uid types.UID) bool {
		m := byUID[uid]
		if answer, asked := known[uid]; asked || m == nil {
			return answer
		}
		known[uid] = true // Objects that own each other are never collected.
		switch {
		case m.Terminating:
			known[uid] = false
		case m.Kept:
		case m.Standard, leaving[m.ID], leaving[m.Release]:
			known[uid] = false
		case len(m.Owners) > 0:
			known[uid] = slices.ContainsFunc(m.Owners, stays)
		}
		return known[uid]
	}
	// What people have made comes first, since a message names only a few.
	var owned []api.ObjectID
	for _, m := range members {
		switch {
		case m.Outside || !stays(m.UID):
		case len(m.Owners) > 0:
			owned = append(owned, m.ID)
		default:
			staying = append(staying, m.ID)
		}
	}
	slices.SortFunc(staying, api.ObjectID.Compare)
	slices.SortFunc(owned, api.ObjectID.Compare)
	return append(staying, owned...)
}
