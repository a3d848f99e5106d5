package record

import (
	"reflect"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestALapseBeginsWhenWhatWasReadyIsNot(t *testing.T) {
	const ready, unready, missing, unknown = api.HealthReady, api.HealthNotReady, api.HealthMissing, api.HealthUnknown
	deployed := time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC)
	at := func(step int) time.Time { return deployed.Add(time.Duration(step) * 45 * time.Second) }
	for name, c := range map[string]struct {
		state   api.State
		healths []api.HealthState
		want    *wire.Lapse
	}{
		"a first start-up":             {api.StateProvisioned, []api.HealthState{unknown, unready, missing}, nil},
		"just after a deployment":      {api.StateProvisioned, []api.HealthState{ready, unready}, &wire.Lapse{Since: at(1), InRollout: true}},
		"during a long deployment":     {api.StateProvisioning, []api.HealthState{ready, ready, unready}, &wire.Lapse{Since: at(2), InRollout: true}},
		"later, and then worse":        {api.StateProvisioned, []api.HealthState{unready, ready, unready, missing}, &wire.Lapse{Since: at(2)}},
		"after a time without a watch": {api.StateProvisioned, []api.HealthState{ready, unknown, unknown, unready}, &wire.Lapse{Since: at(3)}},
		"ready again":                  {api.StateProvisioned, []api.HealthState{ready, unready, ready}, nil},
	} {
		o := &wire.Outcome{State: c.state, Time: deployed}
		for step, state := range c.healths {
			Health{&api.Health{State: state}}.apply(o, at(step))
		}
		if !reflect.DeepEqual(o.Lapse, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, o.Lapse, c.want)
		}
	}
}
