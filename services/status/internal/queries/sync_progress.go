package queries

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// namedSyncs lists the stored FleetSyncs among some keys.
func namedSyncs(f fold.View, keys []api.Key) (syncs []*api.FleetSync) {
	for _, key := range keys {
		if key.Kind != api.KindFleetSync {
			continue
		}
		if sync := catalog.Lookup[*api.FleetSync](&f.Desired.Catalog, key); sync != nil {
			syncs = append(syncs, sync)
		}
	}
	return syncs
}

// addSynced has a FleetSync stand for its repository and for the objects that belong to it.
func (s *scope) addSynced(keys []api.Key) {
	for _, sync := range namedSyncs(s.fleet, keys) {
		s.named[sync.Source()] = true
		for key := range s.fleet.Desired.Catalog.Synced(api.KeyOf(sync)) {
			s.named[key] = true
		}
	}
}

// stalledSyncs says why the named FleetSyncs do not take their commits. One that is being fetched may yet.
func stalledSyncs(f fold.View, keys []api.Key) (reasons []string) {
	for _, sync := range namedSyncs(f, keys) {
		if ready := sync.Ready(); ready.Status == metav1.ConditionFalse && !slices.Contains(f.Desired.Fetching, sync.Source()) {
			reasons = append(reasons, api.KeyOf(sync).String()+": "+ready.Message)
		}
	}
	return reasons
}
