package inbound

import (
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// unheardPauses lists the paused summaries that the store does not know of. They go with every change, or the work
// that they hold back would begin first.
func (w *world) unheardPauses(steps []step) (paused []api.Key) {
	arriving := map[api.Key]bool{}
	for _, s := range steps {
		arriving[s.key] = s.action == put
	}
	ours := func(key api.Key) bool { return arriving[key] || w.stored.Origin(key) != nil }
	for key, summary := range w.summaries[api.KindClusterSummary].Objects {
		profile, entry := management.ProfileOf(summary), w.stored.Entries[key]
		heard := entry != nil && management.Annotated(entry.Object, api.AnnotationPaused)
		if heard || !management.Annotated(summary, api.AnnotationPaused) || !ours(profile) || !ours(management.ClusterOf(summary)) {
			continue
		}
		// Sveltos copies a profile's own pause onto its summaries.
		if owner := w.lists.Get(profile); owner != nil && !management.Annotated(owner, api.AnnotationPaused) && !w.wasPaused(profile) {
			paused = append(paused, key)
		}
	}
	slices.SortFunc(paused, api.Key.Compare)
	return paused
}

func (w *world) wasPaused(profile api.Key) bool {
	entry := w.stored.Entries[profile]
	return entry != nil && management.Annotated(entry.Object, api.AnnotationPaused)
}
