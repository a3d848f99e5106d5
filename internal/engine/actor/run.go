package actor

import (
	"context"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/work"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// run is a task under way, and that task's books.
type run struct {
	*Actor
	key    ledger.Key
	task   *work.Task
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
	// troubles and lastMessage are as they were when the run began.
	troubles    int64
	lastMessage string
	// customResources counts those that the unit had then.
	customResources int
	// retry is the last call for another try that the run answers.
	retry api.ChangeNumber
	// version is that of the plan in force when the run began.
	version wire.PlanVersion
	// foretold is set in a trial, and gathers what the unit would come to hold.
	foretold *[]wire.OwnedObject
	// begun says that the unit is on record as Provisioning or Removing.
	begun bool
	// deleting holds what the run was last allowed to delete.
	deleting []wire.OwnedObject
	// watching says that it waits for a check, which may take for ever.
	watching bool
	attempt

	// noted says that the record has a change that is not queued for the store, and resting that the run has given its
	// slots back to wait.
	noted, resting bool

	exerted  bool
	slotMu   sync.Mutex
	releases []func()
	// leaveWorker gives back the last of the worker's slots that the run took.
	leaveWorker func()
}

func (r *run) Outcome() wire.Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.outcome(r.key)
}

func (r *run) Amend(change func(*wire.Outcome)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.amend(r.key, change)
}

func (r *run) Note(change func(*wire.Outcome)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o := r.amended(r.key, change); o != nil {
		r.keep(o)
		r.noted = true
	}
}

func (r *run) queueNotes() {
	if o := r.outcomes[r.key.Profile][r.key.Unit]; r.noted && o != nil {
		r.put(o)
	}
}

// wait is rest for a run that goes on.
func (r *run) wait() {
	r.rest()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.resting {
		r.resting = true
		r.poke()
	}
}

func (r *run) Sync(ctx context.Context) error {
	r.mu.Lock()
	r.queueNotes()
	stored := r.stored
	r.mu.Unlock()
	if stored == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return stored.Wait(ctx)
}

// mayBegin looks once more, since a pause or a prerequisite's change may have come while the unit was rendered.
func (r *run) mayBegin() error {
	r.assess()
	if r.ctx.Err() == nil && !r.begun && !r.task.Upkeep && !r.task.Inputs.DryRun {
		if u, listed := r.units[r.key]; !listed || !u.Turn {
			r.cancel()
		}
	}
	return r.ctx.Err()
}

// begin puts the unit on record as under way, so that an attempt that dies is never taken for the success before it.
func (r *run) begin(o *wire.Outcome, state api.State) {
	r.address(o)
	r.begun = true
	if o.Attempts == 0 {
		o.Message = ""
	}
	o.State, o.Applied, o.Changed, o.NextRetry = state, "", "", time.Time{}
	o.Confidential = o.Confidential || r.task.Confidential()
}

func (r *run) Withdraw(context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.mayBegin(); err != nil {
		return err
	}
	r.amend(r.key, func(o *wire.Outcome) {
		r.begin(o, api.StateRemoving)
		o.Objects = ledger.Merge(o.Objects, nil, false)
	})
	r.poke()
	return nil
}

// Waiting keeps the last error through a retry.
func (r *run) Waiting(message string) {
	r.wait()
	r.Amend(func(o *wire.Outcome) {
		if r.ctx.Err() == nil && r.begun && o.Attempts == 0 {
			o.Message = shorten(message)
		}
	})
}

func (r *run) Unhealthy(message string) {
	r.wait()
	r.Amend(func(o *wire.Outcome) {
		if r.ctx.Err() != nil {
			return
		}
		r.watching = true
		r.poke()
		r.address(o)
		o.Message = shorten(message)
		if o.State != api.StateFailed || o.NextRetry.IsZero() {
			// A retry that is always due: whoever takes the cluster over goes on watching.
			o.State, o.NextRetry = api.StateFailed, time.Now().UTC()
		}
	})
}
