package inbound

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// sendable leaves only the awaited steps while part of the management cluster cannot be read. An edit may be half of a
// commit: if a new selector were sent without the new labels of its clusters, it would remove add-ons that are wanted.
func (w *world) sendable(steps []step) []step {
	if w.incomplete() {
		return withUrgency(steps, awaited)
	}
	return steps
}

func (w *world) incomplete() bool {
	// An unread profile may take over the add-ons of a deleted one, and an unread summary may be paused.
	for _, lists := range []management.Lists{w.lists, w.reports} {
		for kind, list := range lists {
			if !list.Known && (kind.IsProfile() || kind == api.KindClusterSummary) {
				return true
			}
		}
	}
	for key, entry := range w.stored.Entries {
		if list, listed := w.lists[key.Kind]; listed && !list.Known && isFromCluster(entry) {
			return true
		}
	}
	// One object that may not be read is no outage, and must not stop all the others for good.
	return slices.ContainsFunc(w.stored.Needs, func(key api.Key) bool {
		found := w.found[management.RefTo(key)]
		return w.stored.Origin(key) != nil && !found.Known && !apierrors.IsForbidden(found.Err)
	})
}
