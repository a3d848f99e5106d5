package outbound

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// Reasons of a Ready condition that the bridge gives itself.
const (
	reasonRefused = "Refused"
	reasonPaused  = "Paused"
)

func kindsWithStatus() []api.Kind {
	return api.KindsWhere(func(row api.KindInfo) bool { return row.BridgeWritesStatus })
}

// isSveltosMemory is true of the kinds whose whole status a live Sveltos keeps as its working memory.
func isSveltosMemory(kind api.Kind) bool {
	return kind.IsSet() || slices.Contains([]api.Kind{
		api.KindEventTrigger, api.KindClassifier, api.KindManagementClassifier, api.KindClusterHealthCheck, api.KindRoleRequest,
	}, kind)
}

// ownerWrites lists the writes to the objects that users own: their status and finalizers.
func (w *world) ownerWrites(now time.Time) (writes []write) {
	for _, kind := range kindsWithStatus() {
		list := w.lists[kind]
		for key, live := range list.Objects {
			next := write{key: key, live: live}
			promotion := w.promotionOfLeftover(key, live)
			switch {
			case promotion != nil && !live.Deleting():
				w.fillLeftoverWrite(&next, promotion)
			case w.stored.IsSuperseded(key, live) && !live.Deleting():
				w.fillSupersededWrite(&next)
			case kind == api.KindClusterPromotion:
				w.fillProfileWrite(&next, list.Home, live.Deleting() && w.withdraws(live), now)
			case kind.IsProfile():
				w.fillProfileWrite(&next, list.Home, w.deployed[key], now)
			// Under another CRD, a group's status is Rancher's.
			case kind == api.KindClusterGroup && !list.Home.Own, kind == api.KindCluster && !w.scope.Has(live):
			case w.scope.Shared() && isSveltosMemory(kind):
			case live.Deleting():
				next.object = withoutFinalizers(live, isSveltos)
			default:
				next.status = w.ownStatus(key, live, now)
			}
			if next, needed := next.trimmed(); needed {
				writes = append(writes, next)
			}
		}
	}
	return writes
}

// fillProfileWrite is for a promotion too.
func (w *world) fillProfileWrite(next *write, home management.Home, deployed bool, now time.Time) {
	key, live := next.key, next.live
	stored := w.stored.Origin(key) != nil
	switch {
	case !live.Deleting():
		if stored && !slices.Contains(live.GetFinalizers(), finalizer) {
			next.object = live.DeepCopy()
			next.object.SetFinalizers(append(live.GetFinalizers(), finalizer))
		}
		next.status = w.ownStatus(key, live, now)
	case home.Deleting, w.stored.Foreign(key), !stored && !deployed:
		next.object = withoutFinalizers(live, func(name string) bool { return name == finalizer || isSveltos(name) && !w.scope.Shared() })
	case stored && management.Paused(live):
		next.status = unready(statusOf(live), live, reasonPaused, "the deletion waits until the pause annotation is removed", now)
	case stored && w.refusals[key].Object != nil && w.refusals[key].Object.Content == live.Content:
		next.status = unready(statusOf(live), live, reasonRefused, "the deletion waits: "+w.refusals[key].Message(), now)
	default:
		next.status = unready(statusOf(live), live, string(api.StateRemoving), "the add-ons are being withdrawn; the ClusterSummaries say from where", now)
	}
	if next.status != nil && w.scope.Shared() {
		// The rest of the status is Sveltos's working memory.
		ours := next.status
		next.status = statusOf(live)
		maps.DeleteFunc(ours, func(field string, _ any) bool {
			return !slices.Contains([]string{"observedGeneration", "clusters", "conditions"}, field)
		})
		maps.Copy(next.status, ours)
	}
}

// ownStatus is the status to write, or nil while Tender has none for this version of the object.
func (w *world) ownStatus(key api.Key, live *management.Object, now time.Time) fields {
	origin, listed := w.stored.Origin(key), w.status[key]
	if origin == nil {
		listed = nil
	}
	status := statusOf(listed)
	if refusal := w.refusals[key]; refusal.Object != nil && refusal.Object.Content == live.Content {
		if listed == nil {
			status = statusOf(live)
		}
		return unready(status, live, reasonRefused, refusal.Message(), now)
	}
	if listed == nil || origin.Content != live.Content || listed.GetResourceVersion() != w.stored.Entries[key].Object.GetResourceVersion() {
		return nil
	}
	// The object is not planned or probed yet. Until then its last status stays, which may be Sveltos's.
	// A verdict that is not known is written, or a check would go on passing on a cluster that is out of reach.
	if ready := readyOf(status); ready.Status == metav1.ConditionUnknown && ready.Reason != api.ReasonNotKnown {
		return nil
	}
	if key.Kind.IsProfile() && readyOf(status).Reason == "NoClusters" && w.clustersAwaited() {
		return nil
	}
	setObservedGeneration(status, live.GetGeneration())
	return status
}

// clustersAwaited reports whether some SveltosCluster has yet to get into Tender, so that "no cluster matches" may be false.
func (w *world) clustersAwaited() bool {
	list := w.lists[api.KindCluster]
	for key, cluster := range list.Objects {
		_, noted := w.stored.Notes[key]
		arrived := noted || w.stored.Entries[key] != nil
		if !arrived && w.scope.Has(cluster) && !cluster.Deleting() {
			return true
		}
	}
	return !list.Known
}

// unready sets the status's one condition, which keeps its time while it stays false.
func unready(status fields, live *management.Object, reason, message string, now time.Time) fields {
	const ready = metav1.ConditionFalse
	if old := readyOf(statusOf(live)); old.Status == ready && !old.LastTransitionTime.IsZero() {
		now = old.LastTransitionTime.Time
	}
	status["conditions"] = []any{fields{
		"type": api.ConditionReady, "status": string(ready), "reason": reason, "message": message, "lastTransitionTime": now.UTC().Format(time.RFC3339),
	}}
	setObservedGeneration(status, live.GetGeneration())
	return status
}
