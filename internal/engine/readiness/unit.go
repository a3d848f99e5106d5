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

// Deployed reports whether an object of the outcome is one that the unit has put on the cluster and still wants.
func Deployed(o *wire.Outcome, object wire.OwnedObject) bool {
	return !object.Stale && !object.IsRelease() && (object.Fields != "" || o.State == api.StateProvisioned)
}

// Of sums up the health of a unit, or returns nil if it has deployed nothing. An object that look has not seen yet
// keeps the health that is on record, so that a restart changes nothing.
func Of(o *wire.Outcome, look func(api.ObjectID) Status) *api.Health {
	if !slices.ContainsFunc(o.Objects, func(object wire.OwnedObject) bool { return Deployed(o, object) }) {
		return nil
	}
	health := &api.Health{State: api.HealthReady}
	for _, object := range o.Objects {
		if object.Stale || object.IsRelease() {
			continue
		}
		status := statusOf(o, object, look)
		if status.State == api.HealthReady {
			health.Ready++
			continue
		}
		health.Unready = append(health.Unready, o.VisibleID(object).Health(status.State, status.Message))
		if slices.Index(severity, status.State) > slices.Index(severity, health.State) {
			health.State, health.Message = status.State, o.VisibleID(object).String()+": "+status.Message
		}
	}
	if more := len(health.Unready) - 1; more > 0 {
		health.Message += fmt.Sprintf(" (and %d more)", more)
	}
	return health
}

func statusOf(o *wire.Outcome, object wire.OwnedObject, look func(api.ObjectID) Status) Status {
	switch {
	case !Deployed(o, object):
		return Unknown("it has not been applied")
	case !Applies(object.ObjectID):
		return Ready
	}
	status := look(object.ObjectID)
	switch {
	case status.State == "":
		return recorded(o.Health, object.ObjectID)
	case (status.State == api.HealthNotReady || status.Reason != "") && (o.Confidential || o.MakesSecrets) && isCustom(object.ObjectID):
		status.Message = cmp.Or(status.Reason, "it is not ready") + " (the message is left out, since it may quote a Secret)"
	}
	return status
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
