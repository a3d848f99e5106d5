package inbound

import (
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// firstPauses lists the paused summaries whose profile or cluster the steps bring for the first time. They must come
// in the same change, or the work would begin before its pause is known.
func (w *world) firstPauses(steps []step) (paused []api.Key) {
	arriving := map[api.Key]bool{}
	for _, s := range steps {
		arriving[s.key] = s.action == put && w.stored.Entries[s.key] == nil
	}
	for key, summary := range w.summaries[api.KindClusterSummary].Objects {
		profile, cluster := management.ProfileOf(summary), management.ClusterOf(summary)
		if !management.Annotated(summary, api.AnnotationPaused) || !arriving[profile] && !arriving[cluster] {
			continue
		}
		// Sveltos copies a profile's own pause onto its summaries.
		if owner := w.lists.Get(profile); owner != nil && !management.Annotated(owner, api.AnnotationPaused) && (arriving[cluster] || w.stored.Entries[cluster] != nil) {
			paused = append(paused, key)
		}
	}
	slices.SortFunc(paused, api.Key.Compare)
	return paused
}
