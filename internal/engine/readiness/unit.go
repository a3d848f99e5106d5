package readiness

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// severity lists the states from the best to the worst.
var severity = []api.HealthState{api.HealthReady, api.HealthUnknown, api.HealthNotReady, api.HealthMissing}

// Deployed reports whether a holding of the outcome is an object that the unit has put on the cluster and still wants.
func Deployed(o *wire.Outcome, h wire.OwnedObject) bool {
	return !h.Stale && !h.IsRelease() && (h.Fields != "" || o.State == api.StateProvisioned)
}

// Of sums up the health of a unit, or returns nil if it has deployed nothing. An object that look has not seen yet
// keeps the health that is on record, so that a restart changes nothing.
func Of(o *wire.Outcome, look func(api.ObjectID) Status) *api.Health {
	if !slices.ContainsFunc(o.Objects, func(h wire.OwnedObject) bool { return Deployed(o, h) }) {
		return nil
	}
	health := &api.Health{State: api.HealthReady}
	for _, h := range o.Objects {
		if h.Stale || h.IsRelease() {
			continue
		}
		verdict := statusOf(o, h, look)
		if verdict.State == api.HealthReady {
			health.Ready++
			continue
		}
		health.Unready = append(health.Unready, o.VisibleID(h).Health(verdict.State, verdict.Message))
		if slices.Index(severity, verdict.State) > slices.Index(severity, health.State) {
			health.State, health.Message = verdict.State, o.VisibleID(h).String()+": "+verdict.Message
		}
	}
	if more := len(health.Unready) - 1; more > 0 {
		health.Message += fmt.Sprintf(" (and %d more)", more)
	}
	return health
}

func statusOf(o *wire.Outcome, h wire.OwnedObject, look func(api.ObjectID) Status) Status {
	switch {
	case !Deployed(o, h):
		return Unknown("it has not been applied")
	case !Applies(h.ObjectID):
		return Ready
	}
	verdict := look(h.ObjectID)
	switch {
	case verdict.State == "":
		return recorded(o.Health, h.ObjectID)
	case (verdict.State == api.HealthNotReady || verdict.Reason != "") && (o.Confidential || o.MakesSecrets) && isCustom(h.ObjectID):
		verdict.Message = cmp.Or(verdict.Reason, "it is not ready") + " (the message is left out, since it may quote a Secret)"
	}
	return verdict
}

func recorded(health *api.Health, id api.ObjectID) Status {
	if health == nil {
		return Unknown("it has not been seen yet")
	}
	for _, object := range health.Unready {
		if object == id.Health(object.State, object.Message) {
			return Status{State: object.State, Message: object.Message}
		}
	}
	return Ready
}
