package actor

import (
	"errors"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/work"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// longestMessage keeps a status readable, and a fleet's failures small in the store.
const longestMessage = 2000

// finish records how the work ended. Work that was cut short leaves its record as it is: not done.
func (r *run) finish(err error) {
	r.rest()
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.poke()
	defer close(r.done)
	defer delete(r.runs, r.key)
	defer r.queueNotes()
	r.noteMoved(r.key.Profile)
	m := r.remember(r.key)
	m.noteRepairs(r.task.Repaired, time.Now())
	if err != nil || r.ctx.Err() != nil {
		m.suspectAgain(r.task.Suspects, r.task.Remounted)
	}
	if r.ctx.Err() != nil {
		m.epoch = 0
		r.abandonSpan("the work was cut short")
		return
	}
	if err == nil && r.begun && !r.task.Inputs.Leaving {
		r.liftDoubts()
	}
	before := r.outcome(r.key)
	if customResources(before.Objects) < r.customResources {
		r.epoch++ // Another unit's operator may have waited for one that was left in place.
	}
	log := r.logOf(r.key, r.traceID)
	for _, id := range r.task.Repaired {
		r.meters.repairs.WithLabelValues().Inc()
		log.Info("drift repaired", "object", id.String())
	}
	if err == nil && r.task.Inputs.Leaving && !r.task.Inputs.DryRun && (r.task.Spec == nil || r.task.Spec.Checks == nil) {
		// If another unit has handed it something meanwhile, it runs again.
		if len(before.Objects) == 0 {
			r.drop(&before)
			log.Info("unit removed")
		}
		r.endSpan(api.StateRemoved, nil)
		return
	}
	r.amend(r.key, func(o *wire.Outcome) { r.conclude(o, err); r.concludeHealth(o) })
	after := r.outcome(r.key)
	r.endSpan(after.State, err)
	if !r.task.Inputs.DryRun && (after.Message != r.lastMessage || after.State != before.State && err == nil) {
		log.Info("unit changed state", "state", after.State, "message", after.Message)
	}
}

func (r *run) conclude(o *wire.Outcome, err error) {
	r.address(o)
	attempts := o.Attempts
	o.State, o.Message, o.Attempts, o.NextRetry = api.StateProvisioned, r.task.Note, 0, time.Time{}
	// What waits for a finalizer mostly follows in a moment, and is told with the rest.
	if !slices.ContainsFunc(o.Requests, func(request contract.DeletionRequest) bool { return request.Reason == contract.HoldFinalizer }) {
		o.Cleanup = ended(o.Cleanup)
	}
	o.Withheld, o.Contested = r.task.Withheld(), 0
	if err == nil {
		o.Undone = 0
		return
	}
	if r.task.Undone {
		o.Undone++
	}
	o.Message = shorten(err.Error())
	switch {
	case errors.As(err, new(work.Conflict)):
		o.State, o.Contested = api.StateConflict, r.version
		return
	case errors.As(err, new(work.Held)):
		o.State = api.StateBlocked
		return
	}
	// A cluster that did not answer is not the unit's fault, and must not use up its maxConsecutiveFailures.
	unanswered := r.client.Unanswered() != r.troubles
	o.State, o.Attempts = api.StateFailed, attempts
	if !unanswered {
		o.Attempts++
	}
	if unanswered || !fault.IsLasting(err) {
		o.NextRetry = time.Now().UTC().Add(clock.Backoff(max(o.Attempts, 1), r.RetryBase))
	}
}

// address makes a record speak of this run's inputs. What it said of others ends with them.
func (r *run) address(o *wire.Outcome) {
	if o.Inputs != r.task.Inputs {
		o.Inputs, o.Message, o.Attempts, o.NextRetry = r.task.Inputs, "", 0, time.Time{}
		o.Withheld, o.Undone = "", 0
		o.Change, o.TraceID = r.change, r.traceID
		if !r.task.Asked {
			o.Requests = nil
		}
		if o.Cleanup != nil && !o.Cleanup.Time.IsZero() {
			o.Cleanup = nil
		}
	} else if r.rollout != nil && o.State == api.StateFailed {
		// A later change, such as a retry, has asked for the same again.
		o.Change, o.TraceID = r.change, r.traceID
	}
	if o.Retry < r.retry {
		o.Retry, o.Attempts, o.Undone = r.retry, 0, 0
	}
	if !o.Inputs.DryRun {
		o.DryRun = nil
	}
}

// ended gives a cleanup its time, which makes it news. It may be nil.
func ended(cleanup *wire.Cleanup) *wire.Cleanup {
	if cleanup == nil || !cleanup.Time.IsZero() {
		return cleanup
	}
	timed := *cleanup
	timed.Time = time.Now().UTC()
	return &timed
}

func shorten(message string) string { return wording.Shorten(message, longestMessage) }
