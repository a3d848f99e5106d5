package helm

import (
	"reflect"
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/pkg/api"
)

// noteStanding keeps the objects of the revision that an upgrade replaces, unless an attempt has come between.
func (s *session) noteStanding() error {
	last := s.records.last()
	if last == nil || last.Info.Status != release.StatusDeployed {
		return nil
	}
	objects, err := s.storedObjects(last)
	s.standing = make(map[api.ObjectID]*kube.Object, len(objects))
	for _, o := range objects {
		s.standing[kube.IDOf(o)] = o
	}
	return err
}

// changed returns the items that a write could change, and counts the others as written. An object needs none if the
// last revision had it just so, the cluster has all its values, and nobody has taken a field from the release.
func (s *session) changed(items []*apply.Item) []*apply.Item {
	standing := s.standing
	// A rollback finds the cluster as the upgrade has left it.
	s.standing = nil
	return slices.DeleteFunc(slices.Clone(items), func(item *apply.Item) bool {
		item.Written = item.Live != nil && item.Live.GetDeletionTimestamp() == nil && !apply.IsContainer(item.Live) &&
			reflect.DeepEqual(standing[kube.IDOf(item.Wanted)], item.Wanted) && within(item.Wanted.Object, item.Live.Object) && s.Books.Intact(item.Live)
		return item.Written
	})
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
