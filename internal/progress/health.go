package progress

import (
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// health is the recorded health while a worker watches the cluster, and Unknown otherwise. Deriving that spares a write
// for each unit when a cluster goes away.
func (f Facts) health(o *wire.Outcome, inputs wire.Inputs) *api.Health {
	if o.Health == nil || inputs.DryRun || inputs.Leaving {
		return nil
	}
	obstacle := f.Obstacle()
	if obstacle == "" {
		return o.Health
	}
	unknown := &api.Health{State: api.HealthUnknown, Message: obstacle}
	for _, h := range o.Objects {
		if !h.Stale && !h.IsRelease() {
			unknown.Unready = append(unknown.Unready, h.Health(api.HealthUnknown, ""))
		}
	}
	return unknown
}
