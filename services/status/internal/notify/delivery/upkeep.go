package delivery

import (
	"bytes"
	"context"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/status/internal/notify/alerts"
	"github.com/tenderfleet/tender/services/status/internal/notify/sender"
)

// upkeep is what a target needs between notices, or nil. An Alertmanager forgets its alerts when it restarts, and lets
// them lapse. A notification with no management cluster should say so before there is anything to tell.
func (d *delivery) upkeep() func(context.Context) error {
	switch to := d.sender.(type) {
	case *sender.Alertmanager:
		return func(ctx context.Context) error { return d.postAlerts(ctx, to) }
	case sender.Events:
		return to.Probe
	}
	return nil
}

func (d *delivery) keepUp(ctx context.Context, work func(context.Context) error) error {
	for {
		pause, err := d.keepUpOnce(ctx, work)
		if err == nil {
			err = clock.Sleep(ctx, pause)
		}
		if err != nil {
			return err
		}
	}
}

// keepUpOnce returns the time until its next call. It stores nothing if nothing has changed.
func (d *delivery) keepUpOnce(ctx context.Context, work func(context.Context) error) (time.Duration, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	before := wire.Canonical(d.state)
	failure, err := d.attempt(ctx, work)
	if err != nil {
		return 0, err
	}
	pause := d.Upkeep
	if failure == nil {
		d.endBackOff()
	} else {
		d.backOff(failure, time.Now())
		pause = time.Until(d.state.Status.NextRetryTime.Time)
	}
	if bytes.Equal(before, wire.Canonical(d.state)) {
		return pause, nil
	}
	return pause, d.saveSurely(ctx)
}

// postAlerts tells Alertmanager of every alert that fires, and of those that have ended since it was last told.
func (d *delivery) postAlerts(ctx context.Context, manager *sender.Alertmanager) error {
	if len(d.state.Alerts) == 0 {
		return nil
	}
	// While the fleet's state is not known, no alert ends.
	if ongoing, err := d.Ongoing(ctx); err == nil {
		d.state.Alerts = alerts.Review(d.state.Alerts, ongoing, time.Now())
	}
	_, err := manager.Post(ctx, d.state.Alerts, time.Now())
	if err == nil {
		d.state.Alerts = alerts.Firing(d.state.Alerts)
	}
	return err
}
