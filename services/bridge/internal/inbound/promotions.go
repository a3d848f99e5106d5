package inbound

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// isLeftover reports whether a profile that Sveltos has generated for a promotion must stay out of Tender.
//
// Such a profile is imported like any other, together with its promotion or earlier, and the planner then makes it the
// stage's own. To import it again would take the stage back to what it had at the takeover, or bring it back from a deletion.
func (w *world) isLeftover(key api.Key, profile *management.Object) bool {
	if key.Kind != api.KindClusterProfile || w.stored.Origin(key) != nil {
		return false
	}
	promotion, labelled := management.PromotionOf(profile)
	live := w.lists.Get(promotion)
	switch {
	case !labelled:
		return false
	case w.stored.Entries[promotion] != nil, !w.lists[promotion.Kind].Known:
		return true
	case live != nil:
		return live.Deleting()
	}
	// The promotion has gone. Kubernetes is about to collect the profile, unless that was orphaned.
	return slices.ContainsFunc(profile.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == string(promotion.Kind) })
}

// stillReading holds a new promotion back. Ahead of its clusters it would find its stages empty, and pass them.
// What may not be read is no outage, and does not hold it back for good.
func (w *world) stillReading() bool {
	failures, complete := w.unread()
	return !complete && (len(failures) == 0 || slices.ContainsFunc(failures, func(err error) bool { return !apierrors.IsForbidden(err) }))
}

// nowPreserves reports whether a promotion's last edit asks to keep its profiles. That edit must be stored before its deletion is.
func (w *world) nowPreserves(key api.Key, live *management.Object) bool {
	stored, isPromotion := w.stored.Entries[key].Object.(*api.ClusterPromotion)
	return isPromotion && management.Preserves(live) && !stored.Spec.PreserveClusterProfilesOnDelete
}
