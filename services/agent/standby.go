package agent

import (
	"context"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/agentlease"
	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wording"
)

// knockEvery is how often an agent that does not hold the Lease speaks to the hub.
const knockEvery = 5 * time.Second

// describe fits an error into a session's first message.
func describe(err error) string { return wording.Shorten(err.Error(), 1000) }

// acquire returns the cluster's Lease, or nil once ctx has ended.
func (a *agent) acquire(ctx context.Context) *agentlease.Held {
	var logged string
	var knocked time.Time
	for began := time.Now(); ; {
		lease, err := a.candidate.Try(ctx)
		if err == nil || ctx.Err() != nil {
			return lease
		}
		if err.Error() != logged {
			logged = err.Error()
			a.Log.Info("the agent waits", "reason", logged)
		}
		if bar, barred := errors.AsType[agentlease.Bar](err); barred {
			if a.awaitPullMode(ctx) {
				a.candidate.Lifted = bar
			}
			continue
		}
		// In a rollout the Lease is another agent's for a while, which is nothing to report.
		passing := errors.Is(err, agentlease.ErrHeld) && time.Since(began) < 2*agentlease.Duration
		if !passing && time.Since(knocked) >= knockEvery {
			knocked = time.Now()
			a.line.open(agentlink.Message{Knock: &agentlink.Knock{Problem: describe(err)}})
		}
		_ = clock.Sleep(ctx, agentlease.Poll)
	}
}

// awaitPullMode returns false once ctx has ended.
func (a *agent) awaitPullMode(ctx context.Context) bool {
	for ctx.Err() == nil {
		if a.line.knock(ctx, "") {
			return true
		}
		a.line.pause(ctx, time.Second)
	}
	return false
}

// awaitRecall returns when an agent that was dismissed may try again.
func (a *agent) awaitRecall(ctx context.Context, reason agentlink.Reason) {
	switch reason {
	case agentlink.Deleted:
		// A new cluster of the same name is not this login's.
		for logins := a.Conn.Stats().Reconnects; a.Conn.Stats().Reconnects == logins && ctx.Err() == nil; {
			a.line.pause(ctx, knockEvery)
		}
	case agentlink.Taken:
		_ = clock.Sleep(ctx, knockEvery)
	default:
	}
	a.awaitPullMode(ctx)
}
