package record

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// These entries change which objects a unit owns, and what is known of them.

// Written has the objects as a write has left them. Only their Fields, Hash and Replicas are read.
type Written map[api.ObjectID]wire.OwnedObject

func (e Written) apply(o *wire.Outcome, _ time.Time) {
	for i := range o.Objects {
		owned := &o.Objects[i]
		if written, is := e[owned.ObjectID]; is {
			owned.Fields, owned.Hash, owned.Replicas = written.Fields, written.Hash, written.Replicas
			owned.Former, owned.Unread = "", false // It carries this unit's mark now.
		}
	}
}

func (Written) mayBeLost() {}

// Found adds objects that the unit turns out to own. It leaves those that are on record as they are.
type Found []wire.OwnedObject

func (e Found) apply(o *wire.Outcome, _ time.Time) { o.Objects = ledger.Add(o.Objects, e) }

// Gained adds what a dry run has found that the unit would own, for the dry runs of the units after it.
type Gained []wire.OwnedObject

func (e Gained) apply(o *wire.Outcome, _ time.Time) { o.Objects = ledger.Merge(o.Objects, e, true) }

// Unwanted puts objects on record as the unit's to remove. One that is on record as wanted stays so, unless Override is set.
type Unwanted struct {
	Objects  []wire.OwnedObject
	Override bool
}

func (e Unwanted) apply(o *wire.Outcome, _ time.Time) {
	unwanted, recorded := ledger.ByID(e.Objects), len(o.Objects)
	o.Objects = ledger.Add(o.Objects, e.Objects)
	for i := range o.Objects {
		_, listed := unwanted[o.Objects[i].ObjectID]
		if listed && (e.Override || i >= recorded) {
			o.Objects[i].Stale = true
		}
	}
}

// StaleSince names the change that made objects stale, for those that have none yet.
type StaleSince api.ChangeNumber

func (e StaleSince) apply(o *wire.Outcome, _ time.Time) {
	ledger.DateStale(o.Objects, api.ChangeNumber(e))
}

// Permitted lists stale objects that need no permit, or have it. Without this entry, what remains after a crash or a hold
// would be judged as a loss of its own.
type Permitted map[api.ObjectID]bool

func (e Permitted) apply(o *wire.Outcome, _ time.Time) {
	for i := range o.Objects {
		if owned := &o.Objects[i]; owned.Stale && e[owned.ObjectID] {
			owned.Permitted = true
		}
	}
}

// Requested replaces the unit's deletion requests.
type Requested []contract.DeletionRequest

func (e Requested) apply(o *wire.Outcome, _ time.Time) { o.Requests = e }

// Pruned says what has become of stale objects.
type Pruned struct {
	// Settled are those that the unit no longer answers for.
	Settled map[api.ObjectID]bool
	// Deleted and Left go into the unit's cleanup.
	Deleted []api.ObjectID
	Left    []wire.LeftObject
}

func (e Pruned) apply(o *wire.Outcome, _ time.Time) {
	o.Objects = slices.DeleteFunc(o.Objects, func(owned wire.OwnedObject) bool { return owned.Stale && e.Settled[owned.ObjectID] })
	o.Cleanup = o.Cleanup.With(e.Deleted, e.Left)
}

// Disowned takes objects off the record, stale or not.
type Disowned []wire.OwnedObject

func (e Disowned) apply(o *wire.Outcome, _ time.Time) {
	disowned := ledger.ByID(e)
	o.Objects = slices.DeleteFunc(o.Objects, func(owned wire.OwnedObject) bool {
		_, listed := disowned[owned.ObjectID]
		return listed
	})
}

// Received is the heir's side of some transfers.
type Received []ledger.Transfer

func (e Received) apply(o *wire.Outcome, _ time.Time) {
	for _, transfer := range e {
		object := transfer.Object
		object.Former = cmp.Or(object.Former, ledger.OwnerOf(transfer.From.Profile, transfer.From.Unit))
		at := slices.IndexFunc(o.Objects, func(owned wire.OwnedObject) bool { return owned.ObjectID == object.ObjectID })
		if at >= 0 {
			o.Objects[at].Former = object.Former
			continue
		}
		object.Stale = transfer.ToDelete
		if !object.Stale {
			object.StaleSince, object.UnitSize, object.Permitted = 0, 0, false
			// If the heir's edit is undone before it runs, it must still run, and find that it owns too much.
			runAgain(o, false)
		}
		o.Objects = append(o.Objects, object)
	}
}

// Gave is the giver's side of some transfers.
type Gave []ledger.Transfer

func (e Gave) apply(o *wire.Outcome, _ time.Time) {
	for _, transfer := range e {
		o.Objects = slices.DeleteFunc(o.Objects, func(owned wire.OwnedObject) bool { return owned.ObjectID == transfer.Object.ObjectID })
		if transfer.Object.IsRelease() {
			o.Release = nil
		}
		if !transfer.Object.Stale {
			runAgain(o, transfer.Contested)
		}
	}
}

// Outdated has a unit run again, which writes only what differs.
type Outdated struct{}

func (Outdated) apply(o *wire.Outcome, _ time.Time) { runAgain(o, false) }

// runAgain leaves a failed unit to its retry, unless atOnce is set.
func runAgain(o *wire.Outcome, atOnce bool) {
	o.Applied = ""
	if o.State == api.StateProvisioned || atOnce {
		o.State, o.Message, o.Attempts = api.StatePending, "", 0
	}
}

// RightsChanged has a tenant's failed unit run again with no backoff, since its roles have been written.
type RightsChanged struct{}

func (RightsChanged) apply(o *wire.Outcome, _ time.Time) {
	o.State, o.Message, o.Withheld = api.StatePending, "", ""
	o.Attempts, o.Undone, o.NextRetry = 0, 0, time.Time{}
}
