package delivery

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/notify/alerts"
	"github.com/tenderfleet/tender/services/status/internal/notify/message"
	"github.com/tenderfleet/tender/services/status/internal/notify/sender"
)

const (
	// finalWriteLimit bounds the last write of a delivery that is stopping.
	finalWriteLimit = 2 * time.Second
	// headStart is how old a notice may be for a new notification to get it. Nothing says when that was added to its
	// ClusterHealthCheck, and its delivery may begin a little later.
	headStart = time.Minute
)

// Deliverer delivers to targets. It calls Permit before each request and each write.
type Deliverer struct {
	Bus    *bus.Bus
	Log    *slog.Logger
	Permit func(context.Context) error
	// Dashboard is the address that messages link to.
	Dashboard string
	// Ongoing asks the whole fleet, on behalf of an Alertmanager.
	Ongoing func(context.Context) (alerts.Ongoing, error)
	// Upkeep is the time between two repeats of an Alertmanager's alerts, and between two looks for the bridge.
	Upkeep time.Duration
}

// delivery is the work for one version of one target.
type delivery struct {
	Deliverer
	target Target
	sender sender.Sender

	// mu lets one request be under way at a time, be it for a notice or for the upkeep.
	mu    sync.Mutex
	state wire.Sink
	// unsaved says that state is ahead of the store.
	unsaved bool
}

// Deliver sends a target its notices until ctx ends. For one that fails its Check it soon returns, and the notices wait.
func (s Deliverer) Deliver(ctx context.Context, target Target) {
	s.Log = s.Log.With("sink", target.Name)
	d := &delivery{Deliverer: s, target: target}
	var unfit error
	if d.sender, unfit = target.open(s.Bus); unfit == nil {
		defer d.sender.Close()
	}
	_ = clock.Retry(ctx, s.Log, "read the notices for a sink", func() error {
		err := d.resume(ctx)
		if err == nil && unfit == nil {
			err = d.run(ctx)
		}
		return err
	})
	// Save how far the filter has skipped, or a wider filter would later deliver those old notices.
	if d.unsaved {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalWriteLimit)
		defer cancel()
		_ = d.save(ctx)
	}
}

// Forget drops the progress of a target that is deleted.
func (s Deliverer) Forget(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalWriteLimit)
	defer cancel()
	// If this fails, a later sink of the same name sees from the UID that this progress is not its own.
	_ = s.Bus.Publish(ctx, bus.Compose(ctx, s.Bus, wire.SinkSubject(name), wire.TypeSink, wire.Sink{Name: name, Gone: true}).WithTTL())
}

// Test sends a sample, once. It neither reads nor changes the target's progress.
func Test(ctx context.Context, b *bus.Bus, target Target, dashboard string) contract.SinkTestResult {
	result := contract.SinkTestResult{Format: string(target.Format)}
	if target.Notification != nil {
		result.Notification = target.Notification.Name
	}
	to, err := target.open(b)
	if err == nil {
		defer to.Close()
		result.Answer, err = to.Send(ctx, message.Sample(rand.Text(), api.KeyOf(target.Owner), dashboard, time.Now().UTC()))
	}
	if err != nil {
		result.Error = err.Error()
	}
	return result
}

// resume reads the stored progress. A new sink begins with the first notice since it was created.
func (d *delivery) resume(ctx context.Context) error {
	owner := d.target.Owner
	state, _, err := bus.LastOf[wire.Sink](ctx, d.Bus, bus.Outcomes, wire.SinkSubject(d.target.Name))
	if err != nil {
		return err
	}
	last, err := d.Bus.LastSequence(ctx, bus.Notices)
	if err != nil {
		return err
	}
	if state.UID != owner.GetUID() {
		state = wire.Sink{Name: d.target.Name, UID: owner.GetUID()}
	}
	isNewNotification := d.target.Notification != nil && state.Since.IsZero()
	if isNewNotification {
		state.Since = time.Now().Add(-headStart)
	}
	// A stream that was made again counts from the start.
	if state.Through == 0 || state.Through > last {
		since := owner.GetCreationTimestamp().Time
		if state.Since.After(since) {
			since = state.Since
		}
		if state.Through, err = store.LastNoticeBefore(ctx, d.Bus, since); err != nil {
			return err
		}
	}
	if state.Version != d.target.Version() {
		state.Version, state.Status.NextRetryTime = d.target.Version(), metav1.Time{}
	}
	if d.target.Format != api.FormatAlertmanager {
		state.Alerts = nil
	}
	d.state = state
	if isNewNotification {
		return d.save(ctx)
	}
	return nil
}

func (d *delivery) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	notices := bus.Reader{Stream: bus.Notices, After: d.state.Through, Handle: func(m bus.Message) error { return d.deliver(ctx, m) }}
	group.Go(func() error { return d.Bus.Follow(ctx, notices) })
	if work := d.upkeep(); work != nil {
		group.Go(func() error { return d.keepUp(ctx, work) })
	}
	return group.Wait()
}

// deliver returns once the notice is done with, or ctx ends.
func (d *delivery) deliver(ctx context.Context, m bus.Message) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	send := d.sendOf(m)
	if send == nil {
		d.state.Through, d.unsaved = m.Sequence, true
		// The failures were this notice's, which an edit of the types has taken out. An upkeep ends its own back-off.
		if d.upkeep() == nil {
			d.endBackOff()
		}
	}
	for d.state.Through < m.Sequence {
		failure, err := d.attempt(ctx, send)
		if err != nil {
			return err
		}
		if d.noteNotice(m, failure, time.Now()) {
			d.state.Through = m.Sequence
		}
		if err := d.saveSurely(ctx); err != nil {
			return err
		}
	}
	return nil
}

// sendOf is nil for a notice that is nothing to the target.
func (d *delivery) sendOf(m bus.Message) func(context.Context) error {
	if !json.Valid(m.Data) {
		return nil
	}
	worded := message.Of(store.Notice(m), d.Dashboard)
	wanted := d.target.wants(worded)
	if manager, is := d.sender.(*sender.Alertmanager); is {
		begins := wanted && worded.Tone != message.Recovery
		if !begins && !alerts.Concerns(d.state.Alerts, m.Type()) {
			return nil
		}
		d.state.Alerts = alerts.Take(d.state.Alerts, worded, wanted, time.Now())
		return func(ctx context.Context) error { return d.postAlerts(ctx, manager) }
	}
	if !wanted {
		return nil
	}
	return func(ctx context.Context) error {
		_, err := d.sender.Send(ctx, worded)
		return err
	}
}

// attempt waits out the back-off and sends once. Failure is the target's, and err ends the delivery.
func (d *delivery) attempt(ctx context.Context, send func(context.Context) error) (failure, err error) {
	if err := clock.Sleep(ctx, time.Until(d.state.Status.NextRetryTime.Time)); err != nil {
		return nil, err
	}
	if err := d.Permit(ctx); err != nil {
		return nil, err
	}
	if failure = send(ctx); failure != nil {
		return failure, ctx.Err()
	}
	return nil, nil
}

func (d *delivery) saveSurely(ctx context.Context) error {
	return clock.Retry(ctx, d.Log, "store a sink's progress", func() error { return d.save(ctx) })
}

func (d *delivery) save(ctx context.Context) error {
	err := d.Permit(ctx)
	if err == nil {
		err = d.Bus.Publish(ctx, bus.Compose(ctx, d.Bus, wire.SinkSubject(d.state.Name), wire.TypeSink, d.state))
	}
	d.unsaved = err != nil
	return err
}
