package triggers

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// followSet gives the clusters that a set has newly chosen the events of those that it had before. Otherwise a failover
// would take the add-ons off one cluster, and put them on the other only at the next event.
func (g *derivation) followSet(key api.Key) {
	before, after := catalog.Lookup[*api.Set](g.stored, key), currentAs[*api.Set](g, key)
	if before == nil || after == nil {
		return
	}
	had := map[api.Key]bool{}
	for _, cluster := range before.Chosen() {
		had[cluster] = true
	}
	gained := slices.DeleteFunc(after.Chosen(), func(cluster api.Key) bool { return had[cluster] })
	if len(gained) == 0 {
		return
	}
	for trigger := range g.stored.All(api.KindEventTrigger) {
		if t := currentAs[*api.EventTrigger](g, trigger); t != nil && slices.Contains(api.SetsOf(t), key) {
			g.passOn(t, had, gained)
		}
	}
}

// passOn copies a trigger's events from some clusters to others that its owner reaches. A record that exists already is up to date.
func (g *derivation) passOn(t *api.EventTrigger, from map[api.Key]bool, to []api.Key) {
	to = slices.DeleteFunc(slices.Clone(to), func(key api.Key) bool {
		cluster := g.current(key)
		return cluster != nil && !g.shareOf(t).Reaches(cluster.Object)
	})
	copies, size := map[api.Key]*catalog.Entry{}, 0
	for _, key := range g.stored.Linked(api.KeyOf(t)) {
		old := currentAs[*api.EventRecord](g, key)
		if old == nil || !from[old.Spec.Cluster] || len(old.Spec.Events) == 0 {
			continue
		}
		for _, cluster := range to {
			record := nextRecord(t, cluster, nil, old.Spec.Events[0], false)
			record.Spec.Events = old.Spec.Events
			if made := api.KeyOf(record); g.current(made) == nil && copies[made] == nil && g.haveOneSource(t, old.Spec.Cluster, cluster) {
				copies[made] = &catalog.Entry{Object: record}
				size += sizeOf(record)
			}
		}
	}
	if err := g.checkRoom(t, len(copies), size, size); err != nil {
		g.draft.Verdict.Warnings = append(g.draft.Verdict.Warnings, contract.Problem{Object: api.KeyOf(t), Message: err.Error()})
		return
	}
	maps.Copy(g.staged, copies)
	for key := range copies {
		g.due[key] = true
	}
}

// haveOneSource reports whether the trigger's EventSource is the same for a cluster before the change and another after it.
func (g *derivation) haveOneSource(t *api.EventTrigger, before, after api.Key) bool {
	first, errFirst := catalog.EventSourceName(t, catalog.Lookup[*api.Cluster](g.stored, before))
	second, errSecond := catalog.EventSourceName(t, currentAs[*api.Cluster](g, after))
	return errFirst == nil && errSecond == nil && first == second
}

// awaitsSuccessor reports whether the matches of a cluster that a set has dropped must stay for now. They must while a
// chosen cluster has not answered, or a failover would take the add-ons off their destinations for that long.
func (g *derivation) awaitsSuccessor(t *api.EventTrigger) bool {
	if t.Spec.DestinationCluster == nil && t.Spec.DestinationClusterSelector == nil {
		return false
	}
	for key := range catalog.ChoiceFor(t, g.current).Clusters {
		cluster := currentAs[*api.Cluster](g, key)
		if cluster == nil {
			continue
		}
		if source := g.sourceOn(t, cluster); source != nil && g.answer(source, cluster) == nil {
			return true
		}
	}
	return false
}
