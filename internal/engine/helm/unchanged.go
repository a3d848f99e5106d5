package helm

import (
	"reflect"
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// noteReplaced keeps the objects of the revision that an upgrade replaces, unless an attempt has come between.
func (s *session) noteReplaced() error {
	last := s.records.last()
	if last == nil || last.Info.Status != release.StatusDeployed {
		return nil
	}
	objects, err := s.storedObjects(last)
	s.replaced = make(map[api.ObjectID]*kube.Object, len(objects))
	for _, o := range objects {
		s.replaced[kube.IDOf(o)] = o
	}
	return err
}

// changed returns the items that a write could change, and counts the others as written.
func (s *session) changed(items []*apply.Item) []*apply.Item {
	replaced := s.replaced
	s.replaced = nil // A rollback finds the cluster as the upgrade has left it.
	recorded := ledger.ByID(s.steps.Recorded())
	return slices.DeleteFunc(slices.Clone(items), func(item *apply.Item) bool {
		id := kube.IDOf(item.Wanted)
		item.Written = needsNoWrite(item, replaced[id], recorded[id])
		return item.Written
	})
}

// needsNoWrite reports whether the last revision had an object just as it is wanted, the cluster has all its values,
// and nobody has taken a field from the release.
func needsNoWrite(item *apply.Item, last *kube.Object, recorded wire.OwnedObject) bool {
	if item.Live == nil || item.Live.GetDeletionTimestamp() != nil || apply.IsContainer(item.Live) || recorded.Former != "" {
		return false
	}
	return reflect.DeepEqual(last, item.Wanted) && within(item.Wanted.Object, item.Live.Object) && recorded.Fields == apply.Fields(item.Live, apply.ManagerHelm)
}

// within reports whether live has all that is wanted. Its maps may have more, such as defaults.
func within(wanted, live any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		fields, isMap := live.(map[string]any)
		for key, value := range wanted {
			if !within(value, fields[key]) {
				return false
			}
		}
		return isMap
	case []any:
		items, isList := live.([]any)
		return isList && slices.EqualFunc(wanted, items, within)
	}
	return wanted == live
}
