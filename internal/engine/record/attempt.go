package record

import (
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// These entries tell how an attempt at a unit begins, goes on and ends.

// Attempt is what an outcome keeps of the attempt that wrote it.
type Attempt struct {
	Inputs wire.Inputs
	// Tenant is as whom the attempt works.
	Tenant api.Tenant
	// Change asked for the inputs, and TraceID names its trace.
	Change  api.ChangeNumber
	TraceID string
	// InRollout says that the attempt belongs to the trace of that change.
	InRollout bool
	// Retry is the last `tender retry` that the attempt answers.
	Retry api.ChangeNumber
	// Plan is the version of the plan under which the attempt began.
	Plan wire.PlanVersion
	// Requested says that the deletion requests on record are this attempt's own.
	Requested bool
}

// adopt makes an outcome speak of the attempt's inputs. What it said of other inputs is dropped.
func (a Attempt) adopt(o *wire.Outcome) {
	switch {
	case o.Inputs != a.Inputs:
		o.Inputs, o.Change, o.TraceID = a.Inputs, a.Change, a.TraceID
		o.Message, o.Withheld = "", ""
		o.Attempts, o.Undone, o.NextRetry, o.PassedJobs = 0, 0, time.Time{}, nil
		if !a.Requested {
			o.Requests = nil
		}
		if o.Cleanup != nil && !o.Cleanup.Time.IsZero() {
			o.Cleanup = nil
		}
	case a.InRollout && o.State == api.StateFailed:
		// A later change, such as a retry, has asked for the same inputs again.
		o.Change, o.TraceID = a.Change, a.TraceID
	}
	if o.Retry < a.Retry {
		o.Retry, o.Attempts, o.Undone = a.Retry, 0, 0
	}
	if !o.Inputs.DryRun {
		o.DryRun = nil
	}
}

// Begun comes before an attempt's first write. It clears Applied, so that an attempt that dies is never taken for the
// success before it.
type Begun struct {
	Attempt
	// Wanted are the objects that the attempt may write. The unit's others turn stale, unless Adds is set.
	Wanted []wire.OwnedObject
	Adds   bool
	// Confidential says that the objects are made with a Secret's values.
	Confidential bool
}

func (e Begun) apply(o *wire.Outcome, _ time.Time) {
	e.adopt(o)
	o.State, o.Tenant = api.StateProvisioning, e.Tenant
	if e.Inputs.Leaving {
		o.State = api.StateRemoving
	}
	// The last error stays in view through a retry.
	if o.Attempts == 0 {
		o.Message = ""
	}
	o.Applied, o.Changed, o.NextRetry = "", "", time.Time{}
	o.Confidential = o.Confidential || e.Confidential
	o.Objects = ledger.Merge(o.Objects, e.Wanted, e.Adds)
}

// Waiting says what the attempt waits for. It does not replace the error of the attempt before.
type Waiting string

func (e Waiting) apply(o *wire.Outcome, _ time.Time) {
	if o.Attempts == 0 {
		o.Message = Shorten(string(e))
	}
}

// CheckFailing shows a check that does not pass yet, while the attempt goes on watching it.
type CheckFailing struct {
	Attempt
	Message, Withheld string
}

func (e CheckFailing) apply(o *wire.Outcome, now time.Time) {
	e.adopt(o)
	o.Message, o.Withheld = Shorten(e.Message), e.Withheld
	if o.State != api.StateFailed || o.NextRetry.IsZero() {
		// A retry that is always due has the cluster's next worker go on watching.
		o.State, o.NextRetry = api.StateFailed, now
	}
}

// Applied says that the rendering with this digest is on the cluster, whole. An empty digest takes that back.
type Applied api.Digest

func (e Applied) apply(o *wire.Outcome, _ time.Time) { o.Applied = api.Digest(e) }
func (Applied) mayBeLost()                           {}

// Redeployed says that this `tender redeploy` has been carried out.
type Redeployed api.ChangeNumber

func (e Redeployed) apply(o *wire.Outcome, _ time.Time) { o.Redeployed = api.ChangeNumber(e) }
func (Redeployed) mayBeLost()                           {}

// DryRun has the report of a unit in DryRun. It is nil if none could be made.
type DryRun struct{ Report *wire.DryRunReport }

func (e DryRun) apply(o *wire.Outcome, _ time.Time) { o.DryRun = e.Report }

// Result is how an attempt has ended.
type Result struct {
	// State is Provisioned, Failed, Conflict or Blocked.
	State api.State
	// Message holds no secret. Withheld is the whole text, if the message had to leave something out.
	Message, Withheld string
	// Lasting says that no retry can cure the failure.
	Lasting bool
	// Unanswered says that the cluster left a request unanswered. That is not the unit's fault, and must not use up its
	// maxConsecutiveFailures.
	Unanswered bool
	// Undone says that an atomic upgrade was written and then rolled back.
	Undone bool
	// Confidential says that the rendering was made with a Secret's values, and MakesSecrets that it holds a Secret.
	Confidential, MakesSecrets bool
}

// Concluded ends an attempt.
type Concluded struct {
	Attempt
	Result
	// Begun says that the attempt got as far as the entry of that name.
	Begun bool
	// ReleaseBefore is the unit's release as the attempt found it.
	ReleaseBefore *wire.ReleaseState
	// Backoff gives the wait after some failures in a row.
	Backoff func(failures int) time.Duration
}

func (e Concluded) apply(o *wire.Outcome, now time.Time) {
	e.adopt(o)
	o.State, o.Message, o.Withheld = e.State, Shorten(e.Message), e.Withheld
	if e.State == api.StateProvisioned && !e.Inputs.DryRun {
		o.Tenant = e.Tenant // The objects may have needed no write.
	}
	o.Contested = 0
	if e.State == api.StateConflict {
		o.Contested = e.Plan
	}
	e.countFailure(o, now)
	if e.State != api.StateFailed || !e.Unanswered {
		o.PassedJobs = nil // The next attempt is a new run of the list.
	}

	// What waits for a finalizer mostly follows in a moment, so one notice can tell of it all.
	if !slices.ContainsFunc(o.Requests, func(r contract.DeletionRequest) bool { return r.Reason == contract.HoldFinalizer }) {
		o.Cleanup = ended(o.Cleanup, now)
	}
	if o.Inputs.DryRun || o.Inputs.Leaving {
		o.Health, o.Lapse = nil, nil
	} else if e.Begun {
		e.noteSecrets(o)
	}
}

func (e Concluded) countFailure(o *wire.Outcome, now time.Time) {
	o.NextRetry = time.Time{}
	if e.State == api.StateProvisioned {
		o.Undone = 0
	} else if e.Undone {
		o.Undone++
	}
	if e.State != api.StateFailed {
		o.Attempts = 0
		return
	}
	if !e.Unanswered {
		o.Attempts++
	}
	if e.Unanswered || !e.Lasting {
		o.NextRetry = now.Add(e.Backoff(max(o.Attempts, 1)))
	}
}

// noteSecrets keeps the old marks for as long as the cluster may have something of an earlier rendering.
func (e Concluded) noteSecrets(o *wire.Outcome) {
	sameRevision := e.ReleaseBefore != nil && o.Release != nil && e.ReleaseBefore.Revision == o.Release.Revision
	hasEarlier := e.State != api.StateProvisioned || sameRevision
	o.Confidential = e.Confidential || o.Confidential && hasEarlier
	o.MakesSecrets = e.MakesSecrets || o.MakesSecrets && hasEarlier
}

// ended gives a cleanup its time, by which the status service knows to send a notice of it. The cleanup may be nil.
func ended(cleanup *wire.Cleanup, now time.Time) *wire.Cleanup {
	if cleanup == nil || !cleanup.Time.IsZero() {
		return cleanup
	}
	timed := *cleanup
	timed.Time = now
	return &timed
}
