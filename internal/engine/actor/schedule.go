package actor

import (
	"context"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/readiness"
	"github.com/tenderfleet/tender/internal/engine/work"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// memory is what the actor knows of a unit beyond its record. Losing it costs a second look, and no write.
type memory struct {
	// epoch is the actor's when the unit last ran, and ran the time.
	epoch uint64
	ran   time.Time
	watched
	damper readiness.Damper
	// stopAwaiting, if set, ends the watches on the objects that the unit's deletions wait for.
	stopAwaiting context.CancelFunc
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
	if !a.all && !a.draining && !a.fickle {
		return
	}
	for key, r := range a.runs {
		u, listed := a.units[key]
		switch {
		case a.draining && !r.task.Upkeep && (!r.begun || r.watching):
			r.cancel()
		case listed && !u.Inputs.Leaving && u.Spec.Hold != nil && !r.task.Inputs.Leaving && u.Inputs.DryRun == r.task.Inputs.DryRun:
		case !listed && r.task.Inputs.Leaving && !slices.ContainsFunc(a.plan.Jobs, func(job wire.Job) bool { return job.Profile == key.Profile && !job.IsLeaving() }):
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
		if u.pair.Job.Paused == "" && (u.Turn || u.Done) && a.runs[key] == nil && a.isDue(key, u, al) && a.mayStart() {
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

func (a *Actor) newTask(key ledger.Key, revision *wire.Revision, spec *wire.Unit, view api.Digest) *work.Task {
	client := a.client
	if key.Unit.DeploymentType() == api.DeploymentLocal {
		client = a.managementClient()
	}
	return &work.Task{Content: a.content, Client: client, Cluster: a.key, Profile: key.Profile, ID: key.Unit, Revision: revision, Spec: spec, View: view}
}

func (a *Actor) start(ctx context.Context, key ledger.Key, u standing, now time.Time) {
	m := a.remember(key)
	m.epoch, m.ran = a.epoch, now
	m.awaitNothing()
	task := a.newTask(key, u.pair.Revision, u.Spec, u.pair.Job.View)
	if task.Revision == nil {
		task.Revision = &wire.Revision{}
	}
	task.Inputs, task.Withdrawal, task.Upkeep = u.Inputs, u.pair.Job.IsLeaving(), u.Done
	task.Suspects, task.Remounted = m.takeSuspicions(now)
	r := &run{Actor: a, key: key, task: task, done: make(chan struct{}), troubles: a.client.Unanswered()}
	r.lastMessage, r.retry, r.version = a.outcome(key).Message, u.pair.Job.Retry, a.plan.Version
	if u.Outcome != nil {
		r.customResources = customResources(u.Outcome.Objects)
	}
	r.ctx, r.cancel = context.WithCancel(r.startSpan(ctx, u, now))
	task.Books, task.Wrote, a.runs[key] = r, r.wrote, r
	a.background.Go(func() {
		defer r.cancel()
		err := r.occupy(r.ctx, r.ownBusy, r.busy)
		if err == nil {
			err = task.Run(r.ctx)
		}
		r.finish(err)
		a.awaitChanges(ctx, key, task)
	})
}
