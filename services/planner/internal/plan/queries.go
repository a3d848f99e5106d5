package plan

import (
	"maps"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/plan/ask"
)

// readObservers follows a change of the observers, and marks the clusters whose queries now differ.
func (f *Fleet) readObservers() {
	f.observers = ask.Read(f.stored)
	defer f.observers.Unpin()
	f.markPlans(func(plan *wire.Plan) bool {
		cluster := catalog.Lookup[*api.Cluster](f.stored, plan.Cluster)
		return cluster != nil && !maps.Equal(f.observers.Of(cluster, (*wire.Query).Digest), plan.Queries)
	})
}
