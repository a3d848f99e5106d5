package schedule

import (
	"slices"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Disposal is what the cluster's other units mean for one unit's stale objects.
type Disposal struct {
	// Render is as in Claimed.
	Render []Target
	// Unwanted lists the objects that no unit wants. ledger.Decide says whether they are deleted.
	Unwanted []wire.OwnedObject
	// Abandon lists the Namespaces and CRDs that stay for good, since they hold what a unit wants.
	Abandon []wire.LeftObject
	// Postponed says why other objects stay for now.
	Postponed string
	// HandedOver says that some objects have passed to other units.
	HandedOver bool
	// Emptied says that the unit wants no object at all.
	Emptied bool
	// Leaving and Neighbours are as ledger.Leaving gives them.
	Leaving    []api.ObjectID
	Neighbours []wire.OwnedObject
}

// Dispose passes the unit's stale objects on to the units that want them, and says what is left. It fails if the attempt
// is cancelled.
func (a *Attempt) Dispose() (Disposal, error) {
	if !a.Cancelled && !ledger.HasStale(a.Outcome().Objects) {
		return Disposal{}, nil
	}
	if err := a.mayGoOn(); err != nil {
		return Disposal{}, err
	}
	parties := a.cluster.Owners.partiesToDispose(a)
	own := parties.own
	a.Enter(record.StaleSince(own.Change))
	own.Objects = a.Outcome().Objects
	own.Wants = ledger.WantsOf(own.Objects)
	disposal := ledger.Dispose(own, parties.others, staleOf(own.Objects))
	if len(disposal.Render) > 0 {
		return Disposal{Render: parties.targetsOf(disposal.Render)}, nil
	}
	a.cluster.Owners.transfer(disposal.Transfers, a)
	own.Objects = a.Outcome().Objects
	a.deleting = slices.Clone(disposal.Unwanted)
	return parties.describe(disposal), nil
}

// WouldDispose is Dispose for the objects that the unit would have on record. It records nothing.
func (a *Attempt) WouldDispose(objects []wire.OwnedObject) (Disposal, error) {
	if err := a.mayGoOn(); err != nil {
		return Disposal{}, err
	}
	parties := a.cluster.Owners.allParties(a)
	own := parties.own
	own.Objects, own.Wants = slices.Clone(objects), ledger.WantsOf(objects)
	ledger.DateStale(own.Objects, own.Change)
	if !own.Wants.Objects[own.Release] {
		own.Release = api.ObjectID{}
	}
	disposal := ledger.Dispose(own, parties.others, staleOf(own.Objects))
	if len(disposal.Render) > 0 {
		return Disposal{Render: parties.targetsOf(disposal.Render)}, nil
	}
	// Another unit may take a Namespace or CRD over only to delete it. List that as this unit's deletion, since the heir may
	// have no step in the preview.
	for _, transfer := range disposal.Transfers {
		if transfer.ToDelete {
			disposal.Unwanted = append(disposal.Unwanted, transfer.Object)
		}
	}
	return parties.describe(disposal), nil
}

func staleOf(objects []wire.OwnedObject) []wire.OwnedObject {
	return slices.DeleteFunc(slices.Clone(objects), func(object wire.OwnedObject) bool { return !object.Stale })
}

func (p *parties) describe(d ledger.Disposal) Disposal {
	disposal := Disposal{Unwanted: d.Unwanted, Abandon: d.Abandon, Postponed: d.Postponed, HandedOver: len(d.Transfers) > 0, Emptied: p.own.WantsNoObject()}
	disposal.Leaving, disposal.Neighbours = ledger.Leaving(p.own, p.others)
	return disposal
}
