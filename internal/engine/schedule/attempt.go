package schedule

import (
	"context"
	"time"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Attempt is one try at one unit, from Start to Finish.
type Attempt struct {
	Target
	// Recorded is what the unit's outcome keeps of the attempt.
	Recorded record.Attempt
	// Before is the unit's outcome as the attempt found it.
	Before *wire.Outcome
	// Withdrawal says that the whole profile leaves the cluster.
	Withdrawal bool
	// Upkeep says that the unit is deployed as wanted, and needs only pruning, repairs or restarts.
	Upkeep bool
	// Cancelled says that the attempt may claim nothing more, and that its result does not count.
	// The caller sets it if it stops the attempt by itself.
	Cancelled bool

	cluster *Cluster
	// begun says that the unit is on record as Provisioning or Removing.
	begun bool
	// waiting says that the attempt has come to a wait. checking says that this is for a check, which may take for ever.
	waiting, checking bool
	// rightsChanged says that the roles of the unit's tenant have been written since the attempt began.
	rightsChanged bool
	// deleting has the objects that the attempt was last allowed to delete.
	deleting []wire.OwnedObject
}

// Start begins an attempt at a unit that is due.
func (c *Cluster) Start(u Unit) *Attempt {
	job := u.Pair.Job
	a := &Attempt{
		cluster: c, Target: u.Target(), Before: c.Outcome(u.Key()), Withdrawal: job.IsLeaving(), Upkeep: u.Done,
		Recorded: record.Attempt{Inputs: u.Inputs, Change: job.Change, Retry: job.Retry, Plan: c.Plan.Version, Tenant: u.Tenant()},
	}
	if c.tried == nil {
		c.tried = map[ledger.Key]time.Time{}
	}
	c.tried[a.Key] = c.Now
	c.attempts.add(a)
	return a
}

// DryRun returns an attempt that only asks what a unit would do. It is for a Copy, and needs no Finish.
// It returns nil for a unit that is not listed, is a list of checks, or lacks its content or its tenant's roles.
func (c *Cluster) DryRun(key ledger.Key) *Attempt {
	u, listed := c.Unit(key)
	if !listed || u.IsCheck() || u.Pair.Revision == nil || !u.Inputs.Leaving && u.Spec.Hold != nil {
		return nil
	}
	if tenant := u.Tenant(); !tenant.IsZero() && !u.Inputs.Leaving && !c.Roles(tenant).InPlace() {
		return nil
	}
	a := &Attempt{cluster: c, Target: u.Target(), Before: c.Outcome(u.Key()), Withdrawal: u.Pair.Job.IsLeaving()}
	a.Inputs.DryRun = true
	return a
}

// Finish records how an attempt has ended, and returns the unit's state. A cancelled attempt leaves the record as it
// is, which is not done, and has no state.
func (c *Cluster) Finish(a *Attempt, result record.Result) api.State {
	defer c.record.QueueDeferred(a.Key)
	c.attempts.remove(a)
	if a.Cancelled {
		c.Reconsider(a.Key)
		return ""
	}
	c.lookAt(a.Profile)
	succeeded, outcome := result.State == api.StateProvisioned, c.Outcome(a.Key)
	if succeeded && a.begun && !a.Inputs.Leaving {
		c.Owners.retryUnknown()
	}
	if countCustom(outcome.Objects) < countCustom(a.Before.Objects) {
		// Another unit may keep its operator for a custom resource that this unit has now let go of.
		c.ReconsiderWaiting()
	}
	if len(outcome.Objects) < len(a.Before.Objects) {
		c.reconsiderAcrossTenants(a.Revision.Tenant)
	}
	if succeeded && a.Removes() {
		// A unit that has been handed an object meanwhile keeps its record, and so runs again.
		if len(outcome.Objects) == 0 {
			c.drop(outcome)
		}
		return api.StateRemoved
	}
	c.Enter(a.Key, record.Concluded{Attempt: a.Recorded, Result: result, Begun: a.begun, ReleaseBefore: a.Before.Release, Backoff: c.settings.Backoff})
	if a.rightsChanged && result.State == api.StateFailed {
		c.Enter(a.Key, record.RightsChanged{})
	}
	return result.State
}

func countCustom(objects []wire.OwnedObject) (count int) {
	for _, object := range objects {
		if ledger.IsCustom(object.ObjectID) {
			count++
		}
	}
	return count
}

// Removes reports whether the attempt takes its unit off the cluster.
func (a *Attempt) Removes() bool {
	return a.Inputs.Leaving && !a.Inputs.DryRun && (a.Spec == nil || a.Spec.Checks == nil)
}

// Begun reports whether the attempt has put its unit on record as under way.
func (a *Attempt) Begun() bool { return a.begun }

// Outcome returns the unit's outcome now. The caller must not edit it.
func (a *Attempt) Outcome() *wire.Outcome {
	if a.Before != nil && a.Before.Time.IsZero() && a.cluster.record.Outcomes()[a.Profile][a.Unit] == nil {
		return a.Before // It is still blank, and needs no new copy.
	}
	return a.cluster.Outcome(a.Key)
}

// Enter adds an entry to the unit's record.
func (a *Attempt) Enter(entry record.Entry) { a.cluster.Enter(a.Key, entry) }

// QueueDeferred has the unit's deferred entries stored.
func (a *Attempt) QueueDeferred() { a.cluster.record.QueueDeferred(a.Key) }

// mayGoOn looks at the unit's turn once more, since a pause or a prerequisite's edit may have come while it was rendered.
func (a *Attempt) mayGoOn() error {
	if !a.begun && !a.Upkeep && !a.Inputs.DryRun {
		if u, listed := a.cluster.Unit(a.Key); !listed || !u.Turn {
			a.cluster.attempts.cancel(a)
		}
	}
	if a.Cancelled {
		return context.Canceled
	}
	return nil
}

// BeginRemoval puts the unit on record as Removing, and all its objects as stale. It fails if the attempt is cancelled.
func (a *Attempt) BeginRemoval(confidential bool) error {
	if err := a.mayGoOn(); err != nil {
		return err
	}
	a.begun = true
	a.Enter(record.Begun{Attempt: a.Recorded, Confidential: confidential})
	return nil
}

// Applied records that a rendering is on the cluster. It ignores a cancelled attempt, which may have lost an object
// to another unit.
func (a *Attempt) Applied(digest api.Digest) {
	if !a.Cancelled {
		a.Enter(record.Applied(digest))
	}
}

// Wait says what the attempt waits for. It reports whether this is its first wait.
func (a *Attempt) Wait(message string) (first bool) {
	first, a.waiting = !a.waiting, true
	if a.begun && !a.Cancelled {
		a.Enter(record.Waiting(message))
	}
	return first
}

// AwaitCheck shows why a check does not pass yet.
func (a *Attempt) AwaitCheck(message, withheld string) {
	a.waiting = true
	if !a.Cancelled {
		a.checking = true
		a.Enter(record.CheckFailing{Attempt: a.Recorded, Message: message, Withheld: withheld})
	}
}

// Request puts on record the deletions that wait, in place of any earlier ones.
func (a *Attempt) Request(requests []contract.DeletionRequest) {
	a.Recorded.Requested = true
	if len(requests)+len(a.Outcome().Requests) > 0 {
		a.Enter(record.Requested(requests))
	}
}

// Permissions says what the unit has been allowed to delete.
func (a *Attempt) Permissions() ledger.Permissions {
	permissions := ledger.Permissions{Unit: a.Key, Repair: a.Upkeep && !a.Inputs.DryRun}
	// A consent is for the work that the job asks now, which may no longer be this attempt's.
	if u, listed := a.cluster.Unit(a.Key); listed && (u.Inputs == a.Inputs || a.Inputs.DryRun) {
		job := u.Pair.Job
		permissions.Consent, permissions.DeleteVolumes, permissions.Withdrawal = job.Consent, job.DeleteVolumes, job.IsLeaving()
	}
	return permissions
}
