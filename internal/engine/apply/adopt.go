package apply

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Hash is the start of the mark that tells which content a plain object was written with, or "" if it has no such mark.
func Hash(o metav1.Object) string {
	hash := strings.TrimPrefix(o.GetAnnotations()[annotationHash], "sha256:")
	return hash[:min(len(hash), 16)]
}

// ListMarked finds the plain objects that Tender has written for a cluster, on record or not. Each has its Hash.
// It leaves out Namespaces, CRDs and what is marked to be kept: one that is on no record may have been left on purpose.
func ListMarked(ctx context.Context, client *kube.Client, cluster api.Key) (map[wire.Owner][]wire.OwnedObject, error) {
	owned := map[wire.Owner][]wire.OwnedObject{}
	return owned, client.Labelled(ctx, labelReason, func(object wire.OwnedObject, live metav1.Object) {
		if object.IsNamespace() || object.Group == "apiextensions.k8s.io" || keepMark(live) != "" {
			return
		}
		marks := live.GetAnnotations()
		// Controllers copy marks to the objects that they make, but under their own names.
		written := slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == ManagerPlain })
		owner := wire.Owner(marks[annotationOwner])
		if written && live.GetDeletionTimestamp() == nil && marks[annotationCluster] == clusterMark(cluster) {
			object.Hash = Hash(live)
			owned[owner] = append(owned[owner], object)
		}
	})
}

// Shared reports whether the cluster has a share in a live object that other clusters have too.
func (s Share) Shared(live *kube.Object) bool {
	own, others := s.holders(live)
	return own && others
}

// changesNothing asks the server whether a write of an item would change nothing. It asks only if the live object carries
// all the wanted marks.
func (w *Writer) changesNothing(ctx context.Context, item *Item) bool {
	if len(w.Subresources) > 0 || !markedAsWanted(item) {
		return false
	}
	if own, _ := w.Share.holders(item.Live); !own && w.Share != (Share{}) {
		return false
	}
	predicted, err := w.DryRun(ctx, item)
	return err == nil && Same(item.Live, predicted) && Fields(item.Live, w.Manager) == Fields(predicted, w.Manager)
}

// Adopt counts as written the items that need no write, and returns the others.
func (w *Writer) Adopt(ctx context.Context, items []*Item, unrecorded func(*Item) bool) []*Item {
	candidates := slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return item.Live == nil || !unrecorded(item) })
	_ = each(candidates, func(item *Item) error {
		item.Written = w.changesNothing(ctx, item)
		return nil
	})
	return slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return item.Written })
}
