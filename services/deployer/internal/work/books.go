package work

import (
	"context"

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
	Claim(ctx context.Context, claim Claim) (conflicts map[wire.ObjectID]string, err error)
	// Rivals has none once the unit's release is on any unit's record.
	Rivals() Rivals
	// Withdraw puts the unit on record as Removing, and all that it holds as stale.
	Withdraw(ctx context.Context) error
	// Dispose passes the stale objects that others want on to them, and returns those that may be deleted.
	Dispose(ctx context.Context) (Disposal, error)
	// Foresee is Dispose for the given objects, with nothing recorded.
	Foresee(ctx context.Context, unwanted []wire.Holding) (Disposal, error)
	// Exert waits for one of the slots that bound heavy work, and Waiting gives it back and says what is awaited.
	Exert(ctx context.Context) error
	Waiting(message string)
	// Unhealthy shows that a check fails, while it goes on watching.
	Unhealthy(message string)
}

// Claim is what a unit wants to hold.
type Claim struct {
	Wanted []wire.Holding
	// Marked gives the profile whose an object seems to be on the cluster.
	Marked map[wire.ObjectID]api.Key
	// Adds says that the unit wants these beside its other holdings, which otherwise turn stale.
	Adds bool
	// Partial takes what is free even if something is not.
	Partial bool
	// DryRun only asks.
	DryRun bool
}

// Disposal is the objects that a unit may delete.
type Disposal struct {
	Delete []wire.Holding
	// Held says why others stay for now.
	Held string
}

// Conflict is the error of a unit that wants what another owns.
type Conflict string

func (c Conflict) Error() string { return string(c) }

// Held is the error of a removal that must wait.
type Held string

func (h Held) Error() string { return string(h) }
