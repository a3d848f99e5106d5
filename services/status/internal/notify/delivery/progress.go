package delivery

import (
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/services/status/internal/notify/sender"
)

const (
	firstRetry = time.Second
	// longestRetrying is how long one notice may hold up those behind it, which the stream does not keep for ever.
	longestRetrying = 3 * 24 * time.Hour
)

// noteNotice takes in the result of an attempt, and reports whether the notice is done with.
func (d *delivery) noteNotice(m bus.Message, failure error, now time.Time) (done bool) {
	status := &d.state.Status
	refusal, refused := errors.AsType[*sender.Refusal](failure)
	switch {
	case failure == nil, refused && refusal.Partial:
		if status.Failures > 0 {
			d.Log.Info("a sink takes notices again")
		}
		status.Delivered++
		status.LastDeliveryTime, status.LastDeliveredID = metav1.NewTime(now), m.Get("id")
	case refused && refusal.Final, now.Sub(m.Time) > longestRetrying:
		status.Dropped++
		d.Log.Warn("gave up on a notice for a sink", "id", m.Get("id"), "error", failure)
	default:
		d.backOff(failure, now)
		return false
	}
	d.state.Missed = failure != nil
	if failure != nil {
		d.noteError(failure, now)
	}
	d.endBackOff()
	return true
}

func (d *delivery) noteError(failure error, now time.Time) {
	d.state.Status.LastError, d.state.Status.LastErrorTime = fmt.Sprintf("%.500s", failure), metav1.NewTime(now)
}

func (d *delivery) backOff(failure error, now time.Time) {
	status := &d.state.Status
	d.noteError(failure, now)
	status.Failures++
	if status.Failures == 1 {
		d.Log.Warn("cannot deliver to a sink; trying again", "error", failure)
	}
	wait := clock.Backoff(status.Failures, firstRetry)
	if refusal, refused := errors.AsType[*sender.Refusal](failure); refused {
		wait = max(wait, refusal.RetryAfter)
	}
	status.NextRetryTime = metav1.NewTime(now.Add(wait))
}

func (d *delivery) endBackOff() {
	d.state.Status.Failures, d.state.Status.NextRetryTime = 0, metav1.Time{}
}
