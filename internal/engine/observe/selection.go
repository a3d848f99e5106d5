package observe

import (
	"hash/maphash"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/engine/check"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
)

// Filter says which objects of a kind are wanted, and how much of each.
type Filter struct {
	Kind schema.GroupVersionKind
	// Namespace and Name narrow the objects unless they are empty.
	Namespace, Name string
	Labels          labels.Selector
	// Deleting takes in the objects that are being deleted too.
	Deleting bool
	// Whole asks for the objects' JSON.
	Whole bool
	// Bookkeeping makes every write a change. Otherwise the JSON is WithoutBookkeeping.
	Bookkeeping bool
	// MostObjects and MostBytes bound the objects that pass the filter, and their JSON.
	MostObjects, MostBytes int
}

func (f *Filter) passes(object metav1.Object) bool {
	// As in a listing, a namespace does not narrow a kind that has none.
	inNamespace := f.Namespace == "" || object.GetNamespace() == "" || object.GetNamespace() == f.Namespace
	named := f.Name == "" || object.GetName() == f.Name
	return inNamespace && named && (f.Deleting || object.GetDeletionTimestamp() == nil) && f.Labels.Matches(labels.Set(object.GetLabels()))
}

func (f *Filter) scope() scope {
	return scope{set: true, whole: f.Whole, namespace: f.Namespace, name: f.Name, label: f.Labels.String()}
}

// Item is an object that passes a filter.
type Item struct {
	// JSON is nil unless the filter asks for whole objects.
	JSON []byte
	// Secret says that it is a Secret, or is marked as made with one's values.
	Secret bool
}

// WithoutBookkeeping returns an object without the fields that every write changes. It shares the rest with the original.
func WithoutBookkeeping(object map[string]any) map[string]any {
	metadata, has := object["metadata"].(map[string]any)
	if !has {
		return object
	}
	object, metadata = maps.Clone(object), maps.Clone(metadata)
	delete(metadata, "managedFields")
	delete(metadata, "resourceVersion")
	object["metadata"] = metadata
	return object
}

// Changes is what has become of the objects of one filter.
type Changes struct {
	// Reset says that all earlier items are to be forgotten first.
	Reset bool
	// Items has nil for an object that has gone, or no longer passes.
	Items map[types.NamespacedName]*Item
}

// selection follows the objects that pass one filter. It keeps only a fingerprint of each, and nothing of the others.
// The monitor's lock guards it.
type selection struct {
	Filter
	notify func()
	watch  *watch

	members map[types.NamespacedName]member
	bytes   int
	// listing numbers the listings, so that the end of one finds the members that it has not shown.
	listing int
	changes Changes

	// listed says that the members are all there are.
	listed bool
	// failure is why the kind cannot be watched, and excess which limit the members have passed.
	failure, excess error
}

type member struct {
	sum           uint64
	size, listing int
	secret        bool
}

var fingerprints = maphash.MakeSeed()

// see takes in an object, or with nil that it has left the watch's scope.
func (s *selection) see(name types.NamespacedName, object metav1.Object) {
	if object == nil || !s.passes(object) {
		s.remove(name)
		return
	}
	item := s.itemOf(object)
	before, had := s.members[name]
	now := member{sum: maphash.Bytes(fingerprints, item.JSON), size: len(item.JSON), listing: s.listing, secret: item.Secret}
	if s.Bookkeeping {
		now.sum = maphash.String(fingerprints, object.GetResourceVersion())
	}
	if s.members == nil {
		s.members = map[types.NamespacedName]member{}
	}
	s.members[name] = now
	s.bytes += now.size - before.size
	if !had || before.sum != now.sum || before.secret != now.secret {
		s.change(name, item)
	}
}

func (s *selection) itemOf(object metav1.Object) *Item {
	item := &Item{Secret: check.KindHoldsSecret(s.Kind, object)}
	if !s.Whole {
		return item
	}
	content := object.(*kube.Object).Object
	if !s.Bookkeeping {
		content = WithoutBookkeeping(content)
	}
	item.JSON = kube.Encode(content)
	return item
}

func (s *selection) remove(name types.NamespacedName) {
	if before, had := s.members[name]; had {
		delete(s.members, name)
		s.bytes -= before.size
		s.change(name, nil)
	}
}

// change passes an item on. Past a limit nothing is, and the members are only counted.
func (s *selection) change(name types.NamespacedName, item *Item) {
	excess := s.limitPassed()
	switch {
	case s.excess != nil && excess != nil:
		return
	case s.excess != nil:
	case excess != nil:
		s.excess, s.changes = excess, Changes{Reset: true}
	default:
		if s.changes.Items == nil {
			s.changes.Items = map[types.NamespacedName]*Item{}
		}
		s.changes.Items[name] = item
	}
	s.notify()
}

func (s *selection) limitPassed() error {
	switch {
	case len(s.members) > s.MostObjects:
		return redact.Errorf("it matches more than the limit of %d objects", s.MostObjects)
	case s.bytes > s.MostBytes:
		return redact.Errorf("its objects take more than the limit of %d MiB", s.MostBytes>>20)
	}
	return nil
}

// recover reports whether the members are within the limits again. They are then forgotten, and must be listed anew.
func (s *selection) recover() bool {
	if s.excess == nil || !s.listed || s.limitPassed() != nil {
		return false
	}
	s.members, s.bytes, s.excess, s.listed = nil, 0, nil, false
	return true
}

func (s *selection) beginListing() {
	s.listing++
	s.listed = false
}

func (s *selection) endListing() {
	for name, m := range s.members {
		if m.listing != s.listing {
			s.remove(name)
		}
	}
	s.listed = true
	s.notify()
}

func (s *selection) setFailure(failure error) {
	if s.failure != nil || failure != nil {
		s.failure = failure
		s.notify()
	}
}
