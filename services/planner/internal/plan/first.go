package plan

import (
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// FirstPlans returns the plans of some stored clusters that have had none, as they are once each job has had its slot.
func FirstPlans(stored *catalog.Catalog, resolver *resolve.Resolver, config guard.Config, clusters []api.Key, now time.Time) []*wire.Plan {
	f := NewFleet(stored, resolver, config, nil)
	clear(f.dirty)
	f.markDirty(clusters...)
	updates, _ := f.Replan(now, 0, guard.Cause{Change: stored.Number()})
	plans := make([]*wire.Plan, len(updates))
	for i, update := range updates {
		plans[i] = update.Plan
		plans[i].Jobs = slices.Clone(update.Plan.Jobs) // Clusters with the same jobs share the list.
		stopWaiting(plans[i].Jobs)
	}
	return plans
}

// stopWaiting gives each job its slot and its approval.
func stopWaiting(jobs []wire.Job) {
	for i := range jobs {
		job := &jobs[i]
		job.AwaitsApprovalSince = 0
		if job.AwaitsSlot() {
			job.Revision, job.View = job.Next, job.NextView
			job.Next, job.NextView = "", ""
		}
	}
}
