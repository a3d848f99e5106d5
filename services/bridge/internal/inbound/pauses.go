package inbound

import (
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// newPauses lists the paused summaries that the store does not know of. They go with every change, or the work
// that they hold back would begin first.
func (w *world) newPauses(steps []step) (paused []api.Key) {
	arriving := map[api.Key]bool{}
	for _, s := range steps {
		arriving[s.key] = s.action == put
	}
	ours := func(key api.Key) bool { return arriving[key] || w.stored.Origin(key) != nil }
	for key, summary := range w.reports[api.KindClusterSummary].Objects {
		profile := management.ProfileOf(summary)
		isNew := management.Annotated(summary, api.AnnotationPaused) && !w.stored.Paused(key)
		if !isNew || !ours(profile) || !ours(management.ClusterOf(summary)) {
			continue
		}
		// Sveltos copies a profile's own pause onto its summaries.
		if owner := w.lists.Get(profile); owner != nil && !management.Annotated(owner, api.AnnotationPaused) && !w.stored.Paused(profile) {
			paused = append(paused, key)
		}
	}
	slices.SortFunc(paused, api.Key.Compare)
	return paused
}
