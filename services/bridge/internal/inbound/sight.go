package inbound

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// sendable leaves only the answers while part of the management cluster is out of sight. An edit may be half of a
// commit, such as a new selector whose clusters have new labels, and alone it would remove what is wanted.
func (w *world) sendable(steps []step) []step {
	if w.halfBlind() {
		return paced(steps, answer)
	}
	return steps
}

func (w *world) halfBlind() bool {
	// Any profile may be another's heir, and any summary may be paused.
	for _, lists := range []management.Lists{w.lists, w.summaries} {
		for kind, list := range lists {
			if !list.Known && (kind.IsProfile() || kind == api.KindClusterSummary) {
				return true
			}
		}
	}
	for key, entry := range w.stored.Entries {
		if list, listed := w.lists[key.Kind]; listed && !list.Known && entry.Origin != nil && entry.Origin.Home != ownHome {
			return true
		}
	}
	// One object that may not be read is no outage, and must not stop all the others for good.
	return slices.ContainsFunc(w.stored.Needs, func(key api.Key) bool {
		found := w.found[management.RefTo(key)]
		return w.stored.Origin(key) != nil && !found.Known && !apierrors.IsForbidden(found.Err)
	})
}
