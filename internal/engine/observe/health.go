package observe

import (
	"context"
	"log/slog"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/instrument"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/readiness"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/tenant"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// addReadiness adds the unit's objects that have a readiness.
func (wanted interests) addReadiness(u schedule.Unit) {
	for _, object := range u.Outcome.Objects {
		if readiness.Deployed(u.Outcome, object) && readiness.Applies(object.ObjectID) {
			wanted.add(actorOf(u), object.ObjectID, Interest{APIVersion: object.Version, Readiness: true, Label: apply.LabelOf(u.ID.Feature)})
		}
	}
}

func (w *Units) healthOf(actor tenant.Actor, o *wire.Outcome) *api.Health {
	return readiness.Of(o, func(id api.ObjectID) readiness.Status {
		if observer := w.places.observerOf(actor, id); observer != nil {
			return observer.Readiness(id)
		}
		return readiness.Unknown("there is no way to the management cluster")
	})
}

// updateHealth records the health that has changed, once the unit's damper lets it.
func (w *Units) updateHealth(c *schedule.Cluster, alarm *schedule.Alarm) {
	if !mayWatch(c) {
		return
	}
	for u := range c.ChangedUnits() {
		key := u.Key()
		// The health of a first deployment is recorded when that ends.
		if !isWatched(u) || u.Outcome.Health == nil && c.Running(key) != nil {
			continue
		}
		before, now, damper := u.Outcome.Health, w.healthOf(actorOf(u), u.Outcome), w.dampers[key]
		write, again := damper.Decide(before, now, alarm.Now)
		w.keepDamper(key, damper)
		if !again.IsZero() {
			alarm.Due(again)
		}
		if !write {
			continue
		}
		if before != nil && now != nil && before.State != now.State {
			attributes := append(instrument.UnitAttrs(key, u.Outcome.TraceID), slog.String("health", string(now.State)), slog.String("message", now.Message))
			w.log.LogAttrs(context.Background(), slog.LevelInfo, "unit changed health", attributes...)
		}
		c.Enter(key, record.Health{Health: now})
	}
}

func (w *Units) keepDamper(key ledger.Key, damper readiness.Damper) {
	if damper == (readiness.Damper{}) {
		return
	}
	if w.dampers == nil {
		w.dampers = map[ledger.Key]readiness.Damper{}
	}
	w.dampers[key] = damper
}

// Wrote has some objects of a unit watched from now on, and takes their readiness from the answers to their writes.
func (w *Units) Wrote(c *schedule.Cluster, actor tenant.Actor, objects []*kube.Object) {
	w.updateWatches(c)
	for _, o := range objects {
		if observer := w.places.observerOf(actor, kube.IDOf(o)); observer != nil {
			observer.Wrote(o)
		}
	}
}

// Deployed records the health of a unit whose deployment has just ended. Both then go to the store in one write.
func (w *Units) Deployed(c *schedule.Cluster, key ledger.Key) {
	delete(w.dampers, key)
	outcome := c.Outcome(key)
	if health := w.healthOf(tenant.ActorOf(outcome.Tenant, key.Unit), outcome); health != nil || outcome.Health != nil {
		c.Enter(key, record.Health{Health: health})
	}
}
