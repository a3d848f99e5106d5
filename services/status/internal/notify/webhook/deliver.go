package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

const (
	firstRetry = time.Second
	// longestRetrying is how long one notice may hold up those behind it, which the stream does not keep for ever.
	longestRetrying = 3 * 24 * time.Hour
	// finalWriteLimit bounds the last write of a delivery that is stopping.
	finalWriteLimit = 2 * time.Second
)

// Sender delivers to sinks. It calls Permit before each request and each write.
type Sender struct {
	Bus    *bus.Bus
	Log    *slog.Logger
	Permit func(context.Context) error
}

// delivery is the work for one version of one sink.
type delivery struct {
	Sender
	endpoint *endpoint
	types    []contract.Type
	state    wire.Sink
	// unsaved says that state is ahead of the store.
	unsaved bool
}

// Deliver sends a sink its notices, in order and each at least once, until ctx ends. For a target that fails its
// Check it returns at once, and the notices wait.
func (s Sender) Deliver(ctx context.Context, target Target) {
	endpoint, err := newEndpoint(target)
	if err != nil {
		return
	}
	defer endpoint.client.CloseIdleConnections()
	s.Log = s.Log.With("sink", target.Sink.Name)
	d := &delivery{Sender: s, endpoint: endpoint}
	d.types, _ = contract.NoticeTypes(target.Sink.Spec.Types) // Admission has checked them.
	_ = clock.Retry(ctx, s.Log, "read the notices for a sink", func() error {
		if err := d.resume(ctx, target); err != nil {
			return err
		}
		handle := func(m bus.Message) error { return d.deliver(ctx, m) }
		return s.Bus.Follow(ctx, bus.Reader{Stream: bus.Notices, After: d.state.Through, Handle: handle})
	})
	// Save how far the filter has skipped, or a wider filter would later deliver those old notices.
	if d.unsaved {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalWriteLimit)
		defer cancel()
		_ = d.save(ctx)
	}
}

// Forget drops the progress of a sink that is deleted.
func (s Sender) Forget(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalWriteLimit)
	defer cancel()
	// If this fails, a later sink of the same name sees from the UID that this progress is not its own.
	_ = s.Bus.Publish(ctx, bus.Compose(ctx, s.Bus, wire.SinkSubject(name), wire.TypeSink, wire.Sink{Name: name, Gone: true}).WithTTL())
}

// resume reads the sink's stored progress. A new sink begins with the first notice since it was created.
func (d *delivery) resume(ctx context.Context, target Target) error {
	sink := target.Sink
	state, _, err := bus.LastOf[wire.Sink](ctx, d.Bus, bus.Outcomes, wire.SinkSubject(sink.Name))
	if err != nil {
		return err
	}
	last, err := d.Bus.LastSequence(ctx, bus.Notices)
	if err != nil {
		return err
	}
	if state.UID != sink.UID {
		state = wire.Sink{Name: sink.Name, UID: sink.UID}
	}
	// A stream that was made again counts from the start.
	if state.Through == 0 || state.Through > last {
		state.Through, err = store.LastNoticeBefore(ctx, d.Bus, sink.CreationTimestamp.Time)
	}
	if state.Version != target.Version() {
		state.Version, state.Status.NextRetryTime = target.Version(), metav1.Time{}
	}
	if err == nil {
		d.state = state
	}
	return err
}

// deliver returns once the notice is done with, or ctx ends.
func (d *delivery) deliver(ctx context.Context, m bus.Message) error {
	status := &d.state.Status
	if !slices.Contains(d.types, m.Type()) || !json.Valid(m.Data) {
		d.advance(m)
		return nil
	}
	for d.state.Through < m.Sequence {
		if err := clock.Sleep(ctx, time.Until(status.NextRetryTime.Time)); err != nil {
			return err
		}
		if err := d.Permit(ctx); err != nil {
			return err
		}
		err := d.endpoint.post(ctx, store.Notice(m))
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		d.note(m, err, time.Now())
		if err := clock.Retry(ctx, d.Log, "store a sink's progress", func() error { return d.save(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

// note takes in the result of an attempt.
func (d *delivery) note(m bus.Message, err error, now time.Time) {
	status := &d.state.Status
	refused, answered := errors.AsType[*outbound.Refusal](err)
	d.unsaved = true
	if err != nil {
		status.LastError, status.LastErrorTime = fmt.Sprintf("%.500s", err), metav1.NewTime(now)
	}
	switch {
	case err == nil:
		if status.Failures > 0 {
			d.Log.Info("a sink takes notices again")
		}
		status.Delivered++
		status.LastDeliveryTime, status.LastDeliveredID = metav1.NewTime(now), m.Get("id")
	case answered && isFinal(refused), now.Sub(m.Time) > longestRetrying:
		status.Dropped++
		d.Log.Warn("gave up on a notice for a sink", "id", m.Get("id"), "error", err)
	default:
		status.Failures++
		if status.Failures == 1 {
			d.Log.Warn("cannot deliver to a sink; trying again", "error", err)
		}
		wait := clock.Backoff(status.Failures, firstRetry)
		if answered {
			wait = max(wait, refused.RetryAfter)
		}
		status.NextRetryTime = metav1.NewTime(now.Add(wait))
		return
	}
	d.advance(m)
}

// advance moves on from a notice that is delivered, dropped or skipped.
func (d *delivery) advance(m bus.Message) {
	d.state.Through, d.unsaved = m.Sequence, true
	d.state.Status.Failures, d.state.Status.NextRetryTime = 0, metav1.Time{}
}

func (d *delivery) save(ctx context.Context) error {
	err := d.Permit(ctx)
	if err == nil {
		err = d.Bus.Publish(ctx, bus.Compose(ctx, d.Bus, wire.SinkSubject(d.state.Name), wire.TypeSink, d.state))
	}
	d.unsaved = err != nil
	return err
}
