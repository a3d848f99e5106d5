package work

import (
	"context"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Books is a unit's record, kept by the one that knows all the units of its cluster.
type Books interface {
	// Outcome returns a copy of the record.
	Outcome() wire.Outcome
	// Amend changes the record. It does not wait for the disk.
	Amend(func(*wire.Outcome))
	// Note is Amend for what a crash may lose. It is stored along with the next change.
	Note(func(*wire.Outcome))
	// Sync returns once all that is recorded is on disk.
	Sync(ctx context.Context) error
	// SyncAside is Sync with the unit's slot given back meanwhile, so that more units share the next write to disk.
	SyncAside(ctx context.Context) error
	// Claim puts objects on record as the unit's, and the unit as Provisioning. It returns, for each that belongs to
	// another unit, a message that says so; and then records nothing, unless the claim is partial.
	Claim(ctx context.Context, claim Claim) (conflicts map[api.ObjectID]string, err error)
	// Rivals has none once the unit's release is on any unit's record.
	Rivals() Rivals
	// Withdraw puts the unit on record as Removing, and all that it holds as stale.
	Withdraw(ctx context.Context) error
	// Dispose passes the stale objects that other units want on to them, and returns the rest.
	Dispose(ctx context.Context) (Disposal, error)
	// Foresee is Dispose for a record that the unit would have, with nothing recorded.
	Foresee(ctx context.Context, record []wire.OwnedObject) (Disposal, error)
	// Terms says what the unit has been allowed to delete.
	Terms() ledger.Permissions
	// Twins gives the objects that other registrations of the unit's API server want. The map is never nil.
	Twins(ctx context.Context) (map[api.ObjectID]api.Key, error)
	// Exert waits for one of the slots that bound heavy work, and Waiting gives it back and says what is awaited.
	Exert(ctx context.Context) error
	Waiting(message string)
	// Unhealthy shows that a check fails, while it goes on watching.
	Unhealthy(message string)
}

// Claim is what a unit wants to hold.
type Claim struct {
	Wanted []wire.OwnedObject
	// Marked gives the profile whose an object seems to be on the cluster.
	Marked map[api.ObjectID]api.Key
	// Adds says that the unit wants these beside its other holdings, which otherwise turn stale.
	Adds bool
	// Partial takes what is free even if something is not.
	Partial bool
	// DryRun only asks.
	DryRun bool
	// Inherited, if not nil, is filled in a trial with the objects that other units would pass on.
	Inherited map[api.ObjectID]bool
}

// Disposal is what the cluster's other units mean for one unit's stale objects.
type Disposal struct {
	// Unwanted lists those that no unit wants, and Abandon the Namespaces and CRDs that hold what one does.
	Unwanted []wire.OwnedObject
	Abandon  []wire.LeftObject
	// Held says why others stay for now.
	Held string
	// Emptied says that the unit wants no object at all.
	Emptied bool
	// Leaving and Neighbours are as ledger.Leaving gives them.
	Leaving    []api.ObjectID
	Neighbours []wire.OwnedObject
}

// Conflict is the error of a unit that wants what another owns.
type Conflict string

func (c Conflict) Error() string { return string(c) }

// Held is the error of a removal that must wait. It is empty if the unit's requests say it all.
type Held string

func (h Held) Error() string { return string(h) }
