package outbound

import (
	"bytes"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// promotionOfLeftover returns the promotion for a profile that Sveltos has generated, once Tender has taken that
// promotion over. For any other object it returns nil.
func (w *world) promotionOfLeftover(key api.Key, live *management.Object) *management.Object {
	if key.Kind != api.KindClusterProfile || w.stored.Origin(key) != nil {
		return nil
	}
	promotionKey, _ := management.PromotionOf(live)
	promotion := w.lists.Get(promotionKey)
	if promotion == nil || w.stored.Origin(promotionKey) == nil && !slices.Contains(promotion.GetFinalizers(), finalizer) {
		return nil
	}
	return promotion
}

// fillLeftoverWrite keeps a profile of Sveltos's as Tender has it, or deletes it as Sveltos would. With a stale spec it
// would take its stage back in time on the way back to Sveltos, or after the loss of Tender's store.
func (w *world) fillLeftoverWrite(next *write, promotion *management.Object) {
	key, entry := next.key, w.stored.Entries[next.key]
	switch {
	case w.scope.Shared(): // A live Sveltos has a run of its own.
	case promotion.Deleting():
		next.remove = w.deletesLeftovers(promotion)
	case entry == nil:
		_, noted := w.stored.Notes[key]
		isOfStage := slices.ContainsFunc(management.StagesOf(promotion), func(stage string) bool { return api.StageProfile(promotion.GetName(), stage) == key })
		next.remove = !noted && !isOfStage && w.stored.Origin(api.KeyOf(promotion)) != nil
	case entry.Staged != nil:
		wanted := wire.Canonical(entry.Object.(*api.Profile).Spec)
		var has api.ProfileSpec
		var spec fields
		if kjson.Unmarshal(wire.Canonical(next.live.Object["spec"]), &has) != nil || !bytes.Equal(wire.Canonical(has), wanted) {
			_ = kjson.Unmarshal(wanted, &spec) // It was just encoded.
			next.object = next.live.DeepCopy()
			next.object.Object["spec"] = spec
		}
		w.showStatus(next)
	}
}

// deletesLeftovers is for a promotion that is being deleted. They go once Tender has taken the deletion in.
func (w *world) deletesLeftovers(promotion *management.Object) bool {
	key := api.KeyOf(promotion)
	return w.stored.Entries[key] == nil && !management.Preserves(promotion) && !w.scope.Shared() && !w.lists[key.Kind].Home.Deleting
}

// withdraws reports whether a promotion that is being deleted still has add-ons to withdraw, or leftovers to delete.
func (w *world) withdraws(promotion *management.Object) bool {
	for _, stage := range management.StagesOf(promotion) {
		for _, key := range []api.Key{api.StageProfile(promotion.GetName(), stage), api.VerificationProfile(promotion.GetName(), stage)} {
			entry := w.stored.Entries[key]
			leaves := entry == nil || entry.Staged != nil && !management.Preserves(promotion)
			if leaves && w.deployed[key] {
				return true
			}
		}
	}
	if !w.deletesLeftovers(promotion) {
		return false
	}
	profiles := w.lists[api.KindClusterProfile]
	for key, live := range profiles.Objects {
		if w.promotionOfLeftover(key, live) == promotion {
			return true
		}
	}
	return !profiles.Known
}

// ownerOfReports is the object in the management cluster that owns a profile's reports, or nil. A generated profile
// is not there, unless Sveltos has left it, so its trigger or promotion owns them.
func (w *world) ownerOfReports(profile api.Key) *management.Object {
	owner := w.stored.Owner(profile)
	leftover := w.lists.Get(profile)
	if leftover != nil && !leftover.Deleting() && (owner.Kind == api.KindClusterPromotion || w.stored.IsSuperseded(profile, leftover)) {
		return leftover
	}
	return w.lists.Get(owner)
}
