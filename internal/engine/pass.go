package engine

import (
	"context"
	"time"

	"github.com/tenderfleet/tender/internal/engine/instrument"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/engine/run"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/pkg/api"
)

// afterPass is where a pass has left the cluster.
type afterPass struct {
	// next is when to make another pass at the latest, or zero.
	next time.Time
	// busy says that the cluster still needs its turn, and idle that no attempt is under way.
	busy, idle bool
	drained    bool
}

// pass takes in what the watches have seen, starts all that is due, and reports.
func (e *Engine) pass(ctx context.Context) afterPass {
	c := e.work.State.Lock()
	defer e.work.State.Unlock()
	if c.Plan.Plan == nil {
		return afterPass{drained: c.Drained()}
	}
	e.deletions.Update(c)
	alarm := c.BeginPass(e.work.Watches.TakeNews() || e.instruments.Tracing)
	if round := c.BeginComparison(alarm); round != nil {
		e.background.Go(func() { e.compare(ctx, round) })
	}
	upkeep := e.work.Watches.Update(c, alarm)
	e.instruments.Update(c.ChangedPairs(), c.Connection.AwaitsFirstProbe(), alarm)

	due := c.Due(alarm, upkeep)
	switch {
	case len(due) == 0:
	case e.offered.Load() != nil:
		// The plan that is on its way may take back what this one asks. Adopting it has every unit looked at again.
	case !e.work.Slots.MayStart():
		c.Connection.AwaitProbe()
		e.work.Connection.Probe()
	default:
		for _, u := range due {
			e.start(ctx, c, u)
		}
	}

	c.EndPass(alarm)
	return afterPass{next: alarm.Next, busy: c.Busy() || c.Comparison.UnderWay, idle: c.Idle(), drained: c.Drained()}
}

// start makes an attempt in a goroutine of its own.
func (e *Engine) start(ctx context.Context, c *schedule.Cluster, u schedule.Unit) {
	attempt := c.Start(u)
	e.deletions.Stop(attempt.Key)
	suspects := e.work.Watches.TakeSuspects(attempt.Key, c.Now)
	traced, span := e.instruments.Start(ctx, u, attempt, !suspects.IsEmpty())
	running := e.work.State.Begin(traced, attempt)
	e.background.Go(func() {
		result := e.work.Run(running, attempt, suspects)

		c := e.work.State.Lock()
		defer e.work.State.Unlock()
		defer e.work.State.Wake()
		defer e.work.State.End(attempt)
		attempt.Cancelled = attempt.Cancelled || running.Err() != nil
		e.finish(c, attempt, result, suspects, span)
		e.deletions.Await(ctx, attempt.Key, e.work.Connection.ClientOf(attempt.Unit), result.Awaited)
	})
}

// finish gives an attempt's result to the schedule, the watches and the instruments.
func (e *Engine) finish(c *schedule.Cluster, attempt *schedule.Attempt, result run.Result, suspects observe.Suspects, span *instrument.Attempt) {
	last := attempt.Outcome()
	reached := c.Finish(attempt, result.Result)

	var unchecked observe.Suspects
	if reached != api.StateProvisioned {
		unchecked = suspects
	}
	e.work.Watches.Finished(attempt.Key, result.Repaired, unchecked, c.Now)
	if attempt.Begun() && !attempt.Cancelled && !attempt.Inputs.Leaving {
		e.work.Watches.Deployed(c, attempt.Key)
	}

	e.work.State.Flush() // The outcome's message is to be part of the span.
	span.End(instrument.Ending{State: reached, Err: result.Err, Repaired: result.Repaired, Last: last})
}

// compare makes one round of the comparison with a restored backup.
func (e *Engine) compare(ctx context.Context, round *schedule.Round) {
	err := e.work.Compare(ctx, round)
	if ctx.Err() != nil {
		return
	}
	c := e.work.State.Lock()
	defer e.work.State.Unlock()
	defer e.work.State.Wake()
	if err != nil {
		if c.Comparison.Failures == 0 {
			e.log.Warn("the cluster cannot be compared with the backup; trying again", "error", err)
		}
		c.Comparison.Fail(err.Error())
		return
	}
	for _, waiting := range c.Comparison.Conclude(round) {
		key := ledger.Key{Profile: waiting.Profile, Unit: waiting.Unit}
		instrument.UnitLog(e.log, key, "").Warn("the unit waits for `tender approve`", "reason", waiting.Reason)
	}
}
