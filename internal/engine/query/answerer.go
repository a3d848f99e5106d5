package query

import (
	"context"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/redact"
)

// againAfter is when a script that has returned reEvaluate is run again.
const againAfter = 10 * time.Second

// answerer works on one question, in a goroutine of its own.
type answerer struct {
	evaluation   *evaluation
	subscription *observe.Subscription
	woken        chan struct{}
	// deliver gives a result to the schedule. If that causes a report, it returns true and the size of all its findings.
	deliver func(schedule.Result) (news bool, bytes int)
	stop    context.CancelFunc
}

// wake never blocks.
func (a *answerer) wake() {
	select {
	case a.woken <- struct{}{}:
	default:
	}
}

func (a *answerer) run(ctx context.Context) {
	var (
		pace         pace
		failures     int
		again, retry <-chan time.Time
	)
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.woken:
		case <-retry:
		case <-again:
			again = nil
			a.evaluation.timePassed()
		}
		began := time.Now()
		result, err := a.evaluate(ctx)
		if ctx.Err() != nil {
			return
		}
		retry = nil
		if err == nil {
			failures = 0
		} else {
			failures++
			result = new(schedule.NotKnown(redact.Public(err)))
			if !fault.IsLasting(err) {
				retry = time.After(clock.Backoff(failures, time.Second))
			}
		}
		if again == nil && a.evaluation.asksAgain() {
			again = time.After(againAfter)
		}
		if result != nil {
			if news, bytes := a.deliver(*result); news {
				pace.reported(time.Now(), bytes)
			}
		}
		_ = clock.Sleep(ctx, pace.rest(time.Now(), time.Since(began)))
	}
}

func (a *answerer) evaluate(ctx context.Context) (_ *schedule.Result, err error) {
	defer fault.Recover(&err)
	return a.evaluation.evaluate(ctx, a.subscription.Take())
}
