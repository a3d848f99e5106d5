package engine

import (
	"context"
	"log/slog"
	"time"

	"github.com/tenderfleet/tender/internal/engine/instrument"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/engine/run"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/tenant"
	"github.com/tenderfleet/tender/pkg/api"
)

// afterPass is where a pass has left the cluster.
type afterPass struct {
	// next is when to make another pass at the latest, or zero.
	next time.Time
	// busy says that the cluster still needs its turn, and idle that no attempt is under way.
	busy, idle bool
	drained    bool
	// awaitsProbe says that the next pass is due as soon as the cluster answers.
	awaitsProbe bool
}

// pass takes in what the watches have seen, starts all that is due, and reports.
func (e *Engine) pass(ctx context.Context) afterPass {
	c := e.cluster.State.Lock()
	defer e.cluster.State.Unlock()
	if c.Plan.Plan == nil {
		return afterPass{drained: c.Drained()}
	}
	e.deletions.Update(c)
	alarm := c.BeginPass(e.cluster.Watches.TakeNews() || e.instruments.Tracing)
	if round := c.BeginComparison(alarm); round != nil {
		e.background.Go(func() { e.compare(ctx, round) })
	}
	upkeep := e.cluster.Watches.Update(c, alarm)
	e.answerers.Update(ctx, c)
	e.instruments.Update(c.ChangedPairs(), c.Connection.AwaitsFirstProbe(), alarm)

	due := c.Due(alarm, upkeep)
	switch {
	case len(due) == 0:
	case e.offered.Load() != nil:
		// A newer plan is waiting, and may cancel this work. Adopting it has every unit looked at again.
	case !e.cluster.Slots.MayStart():
		c.Connection.AwaitProbe()
		e.cluster.Connection.Probe()
	default:
		for _, u := range due {
			e.start(ctx, c, u)
		}
	}

	c.EndPass(alarm)
	after := afterPass{next: alarm.Next, busy: c.Busy() || c.Comparison.UnderWay, idle: c.Idle(), drained: c.Drained(), awaitsProbe: c.Connection.AwaitsProbe()}
	if !after.awaitsProbe {
		e.newJobs = 0
	}
	return after
}

// start makes an attempt in a goroutine of its own.
func (e *Engine) start(ctx context.Context, c *schedule.Cluster, u schedule.Unit) {
	attempt := c.Start(u)
	e.deletions.Stop(attempt.Key)
	suspects := e.cluster.Watches.TakeSuspects(attempt.Key, c.Now)
	traced, span := e.instruments.Start(ctx, u, attempt, !suspects.IsEmpty())
	running := e.cluster.State.Begin(traced, attempt)
	e.background.Go(func() {
		result := e.cluster.Run(running, attempt, suspects)

		c := e.cluster.State.Lock()
		defer e.cluster.State.Unlock()
		defer e.cluster.State.Wake()
		defer e.cluster.State.End(attempt)
		attempt.Cancelled = attempt.Cancelled || running.Err() != nil
		e.finish(c, attempt, result, suspects, span)
		e.deletions.Await(ctx, attempt.Key, result.Client, result.Awaited)
	})
}

// finish gives an attempt's result to the schedule, the watches and the instruments. The schedule enters it in the record,
// and the state hands that to the store.
func (e *Engine) finish(c *schedule.Cluster, attempt *schedule.Attempt, result run.Result, suspects observe.Suspects, span *instrument.Span) {
	last := attempt.Outcome()
	reached := c.Finish(attempt, result.Result)

	var unchecked observe.Suspects
	if reached != api.StateProvisioned {
		unchecked = suspects
	}
	e.cluster.Watches.Finished(attempt.Key, result.Repaired, unchecked, c.Now)
	if of := attempt.Revision.RolesOf; !of.IsZero() && (attempt.Begun() || len(result.Repaired) > 0) {
		e.rightsChanged(c, of)
	}
	if attempt.Begun() && !attempt.Cancelled && !attempt.Inputs.Leaving {
		e.cluster.Watches.Deployed(c, attempt.Key)
	}

	e.cluster.State.Flush() // The outcome is to be part of the span.
	span.End(instrument.Ending{State: reached, Err: result.Err, Repaired: result.Repaired, Last: last})
}

// rightsChanged has all that a tenant does on the cluster judged again, since its roles have been written.
func (e *Engine) rightsChanged(c *schedule.Cluster, of api.Tenant) {
	e.cluster.Connection.ClientFor(tenant.Actor{Tenant: of}).RightsChanged()
	c.RightsChanged(of)
	e.cluster.Watches.RightsChanged(of)
	e.answerers.RightsChanged(of)
}

// compare makes one round of the comparison with a restored backup.
func (e *Engine) compare(ctx context.Context, round *schedule.Round) {
	err := e.cluster.Compare(ctx, round)
	if ctx.Err() != nil {
		return
	}
	c := e.cluster.State.Lock()
	defer e.cluster.State.Unlock()
	defer e.cluster.State.Wake()
	if err != nil {
		if c.Comparison.Failures == 0 {
			e.log.Warn("the cluster cannot be compared with the backup; trying again", "error", err)
		}
		c.Comparison.Fail(err.Error())
		return
	}
	for _, waiting := range c.Comparison.Conclude(round) {
		key := ledger.Key{Profile: waiting.Profile, Unit: waiting.Unit}
		e.log.LogAttrs(ctx, slog.LevelWarn, "the unit waits for `tender approve`", append(instrument.UnitAttrs(key, ""), slog.String("reason", waiting.Reason))...)
	}
}
