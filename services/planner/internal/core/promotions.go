package core

import (
	"time"

	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/promoter"
)

// Rounds is how Settle has its caller store and plan.
type Rounds struct {
	Now func() time.Time
	// Trace gives the traceparent for a run that starts now.
	Trace func() string
	// Commit must pass the step's change to Core.Commit, and store it before the plans that follow.
	Commit func(*promoter.Step) error
	// Replan must call Fleet.Replan.
	Replan func(guard.Cause) guard.Decision
}

// Settle plans after a change, a fetch, reports or a deadline, and takes the steps of promotions that follow.
//
// The promotions are revised first, so that no plan is made from a cluster's new labels and a stage's old selector, and so
// that a change's approval covers its first stage.
func (c *Core) Settle(cause guard.Cause, r Rounds) (guard.Decision, error) {
	for step := c.Promotions.Revise(r.Now(), r.Trace); step != nil; step = c.Promotions.Revise(r.Now(), r.Trace) {
		if err := r.Commit(step); err != nil {
			return guard.Decision{}, err
		}
		if cause.Change == 0 && step.Trace != "" {
			cause = guard.Cause{Change: step.Number, Trace: step.Trace}
		}
	}
	decision := r.Replan(cause)
	for step := c.Promotions.Advance(r.Now()); step != nil; step = c.Promotions.Advance(r.Now()) {
		if err := r.Commit(step); err != nil {
			return decision, err
		}
		if later := r.Replan(guard.Cause{Change: step.Number, Trace: step.Trace}); later.AwaitsApproval {
			decision = later
		}
	}
	return decision, nil
}
