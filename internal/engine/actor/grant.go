package actor

import (
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// noteGrants has the cluster probed before a new slot of maxUpdate is used. A cluster that has gone down since its
// last probe would otherwise sit on the slot. One that goes down later keeps it: the change may be the cause.
func (a *Actor) noteGrants() {
	granted, returned := map[api.Key]wire.PlanVersion{}, map[api.Key]wire.PlanVersion{}
	for i := range a.plan.Jobs {
		switch job := &a.plan.Jobs[i]; {
		case a.report.Returns(job):
			returned[job.Profile] = job.Granted
		case job.Phase == wire.HasSlot && (job.Granted > a.report.Plan || a.granted[job.Profile] == job.Granted):
			granted[job.Profile] = job.Granted
		}
	}
	a.granted, a.report.Returned = granted, returned
	if len(granted) == 0 {
		return
	}
	if a.stopProbe != nil {
		a.stopProbe()
	}
	a.stopProbe, a.nextProbe = nil, time.Time{}
}

func (a *Actor) settleGrants(reachable bool) {
	if !reachable {
		for profile, version := range a.granted {
			a.report.Returned[profile] = version
		}
	}
	a.granted = nil
}
