package actor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/backoff"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/fault"
	"github.com/tenderfleet/tender/services/deployer/internal/ledger"
	"github.com/tenderfleet/tender/services/deployer/internal/readiness"
	"github.com/tenderfleet/tender/services/deployer/internal/work"
)

// longestMessage keeps a status readable, and a fleet's failures small in the store.
const longestMessage = 2000

// memory is what the actor knows of a unit beyond its record. Losing it costs a second look, and no write.
type memory struct {
	// epoch is the actor's when the unit last ran, and ran the time.
	epoch uint64
	ran   time.Time
	watched
	damper readiness.Damper
}

func (a *Actor) remember(key ledger.Key) *memory {
	if a.memory[key] == nil {
		a.memory[key] = &memory{}
	}
	return a.memory[key]
}

// cancelOutdated ends the work that is no longer asked for. A pause, or a source that cannot be read for a moment,
// lets what has begun finish.
func (a *Actor) cancelOutdated() {
	a.assess()
	for key, r := range a.runs {
		u, listed := a.units[key]
		switch {
		case a.draining && !r.task.Upkeep && (!r.begun || r.watching):
			r.cancel()
		case listed && !u.Inputs.Leaving && u.Spec.Hold != nil && !r.task.Inputs.Leaving && u.Inputs.DryRun == r.task.Inputs.DryRun:
		case !listed && r.task.Inputs.Leaving && !slices.ContainsFunc(a.plan.Jobs, func(job wire.Job) bool { return job.Profile == key.Profile && !job.Leaving }):
			// It has let go of its last object, and is about to say so.
		case !listed, u.Inputs != r.task.Inputs, u.Spec != nil && u.Spec.Checks != nil && !u.Turn:
			r.cancel()
		}
	}
}

func (a *Actor) schedule(ctx context.Context, al *alarm) {
	if a.facts().Obstacle() != "" {
		return
	}
	for key, u := range a.attendedUnits() {
		if u.pair.Job.Paused == "" && (u.Turn || u.Done) && a.runs[key] == nil && a.isDue(key, u, al) {
			a.start(ctx, key, u, al.now)
		}
	}
}

func (a *Actor) isDue(key ledger.Key, u standing, al *alarm) bool {
	m := a.remember(key)
	switch {
	case u.Done && (u.Spec != nil && (u.Spec.Checks != nil || u.Spec.Hold != nil)):
		return false
	case u.Done && u.Inputs.DryRun:
		return m.epoch != a.epoch || al.due(m.ran.Add(a.ProbeInterval))
	case u.Done:
		return hasLeftovers(u.Outcome) && m.epoch != a.epoch || m.needsUpkeep(u, al)
	case !u.Turn || u.Lasting:
		return false
	case !u.Current(), u.Retried:
		return true
	}
	switch o := u.Outcome; o.State {
	case api.StateConflict, api.StateBlocked:
		return m.epoch != a.epoch
	case api.StateFailed:
		return o.Time.Before(a.reconnected) || al.due(o.NextRetry)
	default:
		return true
	}
}

func (a *Actor) newTask(key ledger.Key, revision *wire.Revision, spec *wire.Unit, view wire.Digest) *work.Task {
	client := a.client
	if key.Unit.DeploymentType() == api.DeploymentLocal {
		client = a.managementClient()
	}
	return &work.Task{Content: a.content, Client: client, Cluster: a.key, Profile: key.Profile, ID: key.Unit, Revision: revision, Spec: spec, View: view}
}

func (a *Actor) start(ctx context.Context, key ledger.Key, u standing, now time.Time) {
	m := a.remember(key)
	m.epoch, m.ran = a.epoch, now
	task := a.newTask(key, u.pair.Revision, u.Spec, u.pair.Job.View)
	if task.Revision == nil {
		task.Revision = &wire.Revision{}
	}
	task.Inputs, task.Withdrawal, task.Upkeep = u.Inputs, u.pair.Job.Leaving, u.Done
	task.Suspects, task.Remounted = m.takeSuspicions(now)
	r := &run{Actor: a, key: key, task: task, done: make(chan struct{}), troubles: a.client.Troubles()}
	r.lastMessage, r.retry = a.outcome(key).Message, u.pair.Job.Retry
	r.ctx, r.cancel = context.WithCancel(r.startSpan(ctx, u, now))
	task.Books, task.Wrote, a.runs[key] = r, r.wrote, r
	a.background.Go(func() {
		defer r.cancel()
		err := r.occupy(r.ctx, r.ownBusy, r.busy, busyPatience)
		if err == nil {
			err = task.Run(r.ctx)
		}
		r.finish(err)
	})
}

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
	if r.endSpan(after.State, err); !r.task.Inputs.DryRun && (after.Message != r.lastMessage || after.State != before.State && err == nil) {
		log.Info("unit changed state", "state", after.State, "message", after.Message)
	}
}

func (r *run) conclude(o *wire.Outcome, err error) {
	r.address(o)
	attempts := o.Attempts
	o.State, o.Message, o.Attempts, o.NextRetry = api.StateProvisioned, r.task.Note, 0, time.Time{}
	if err == nil {
		return
	}
	switch o.Message = shorten(err.Error()); {
	case errors.As(err, new(work.Conflict)):
		o.State = api.StateConflict
		return
	case errors.As(err, new(work.Held)):
		o.State = api.StateBlocked
		return
	}
	// A cluster that did not answer is not the unit's fault, and must not use up its maxConsecutiveFailures.
	unanswered := r.client.Troubles() != r.troubles
	if o.State, o.Attempts = api.StateFailed, attempts; !unanswered {
		o.Attempts++
	}
	if unanswered || !fault.IsLasting(err) {
		o.NextRetry = time.Now().UTC().Add(backoff.After(max(o.Attempts, 1), r.RetryBase))
	}
}

// address makes a record speak of this run's inputs. What it said of others ends with them.
func (r *run) address(o *wire.Outcome) {
	if o.Inputs != r.task.Inputs {
		o.Inputs, o.Message, o.Attempts, o.NextRetry = r.task.Inputs, "", 0, time.Time{}
		o.Change, o.TraceID = r.change, r.traceID
	} else if r.rollout != nil && o.State == api.StateFailed {
		// A later change, such as a retry, has asked for the same again.
		o.Change, o.TraceID = r.change, r.traceID
	}
	if o.Retry < r.retry {
		o.Retry, o.Attempts = r.retry, 0
	}
	if !o.Inputs.DryRun {
		o.Preview = nil
	}
}

func shorten(message string) string { return cut(message, longestMessage) }

func cut(message string, longest int) string {
	if len(message) <= longest {
		return message
	}
	return strings.ToValidUTF8(message[:longest], "") + "..."
}
