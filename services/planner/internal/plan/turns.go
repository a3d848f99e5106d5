package plan

import (
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/plan/rollout"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// readOrder passes a cluster's place in rollouts on to the queues.
func (f *Fleet) readOrder(cluster api.Key) {
	var order int32
	if entry := f.stored.Get(cluster); entry != nil {
		order, _ = api.RolloutOrder(entry.Object.GetAnnotations())
	}
	f.State.SetOrder(cluster, order)
}

// turnsIn lists, for each profile under maxUpdate, the order in which its clusters would take the steps of a preview.
func (f *Fleet) turnsIn(clusters []ClusterPreview) (all []contract.Turns) {
	hasSlot, waiting := map[api.Key][]api.Key{}, map[api.Key][]api.Key{}
	paced := map[api.Key]bool{}
	for _, cluster := range clusters {
		for i := range cluster.Plan.Jobs {
			job := &cluster.Plan.Jobs[i]
			if job.Phase != wire.HasSlot && !job.AwaitsSlot() || !slices.ContainsFunc(cluster.Steps, func(s contract.Step) bool { return s.Profile == job.Profile }) {
				continue
			}
			list := waiting
			if job.Phase == wire.HasSlot {
				list = hasSlot
			}
			list[job.Profile], paced[job.Profile] = append(list[job.Profile], cluster.Plan.Cluster), true
		}
	}
	for _, profile := range state.Sorted(paced) {
		byTurn := func(a, b api.Key) int { return f.State.CompareTurns(profile, a, b) }
		slices.SortFunc(hasSlot[profile], byTurn)
		slices.SortFunc(waiting[profile], byTurn)
		all = append(all, contract.Turns{
			Profile: profile, AtOnce: rollout.Limit(f.profiles.Get(profile).Spec, f.State.Spreads[profile].Staying),
			Clusters: slices.Concat(hasSlot[profile], waiting[profile]),
		})
	}
	return all
}
