package management

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const readsAtOnce = 16

// Ref names an object of any kind. Without a version, the server's preferred one is meant.
type Ref struct {
	Kind            schema.GroupVersionKind
	Namespace, Name string
}

// RefTo is the object that a needed key stands for.
func RefTo(key api.Key) Ref {
	ref := Ref{Kind: schema.FromAPIVersionAndKind(key.Kind.APIVersion(), string(key.Kind)), Namespace: key.Namespace, Name: key.Name}
	if key.Kind == api.KindResource {
		ref.Kind, ref.Name = wire.ResourceOf(key)
	} else if ref.Kind.Group != "" {
		ref.Kind.Version = ""
	}
	return ref
}

// Found is the answer for a Ref.
type Found struct {
	// Known with no Object means that the server has said that the object does not exist.
	Known  bool
	Err    error
	Object *Object
	Home   Home
}

// References reads single objects, and reads them again when they change. It holds nothing of any other object.
type References struct {
	view     *View
	changed  func()
	mappings map[schema.GroupVersionKind]*mapping
	watches  map[schema.GroupVersionResource]context.CancelFunc
	running  sync.WaitGroup

	mu    sync.Mutex
	cache map[location]*cached
}

type location struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

type cached struct {
	Found
	fresh    bool
	failures int
	due      time.Time
}

// NewReferences returns References that call changed when Read would give another answer.
func NewReferences(view *View, changed func()) *References {
	return &References{view: view, changed: changed, cache: map[location]*cached{}, watches: map[schema.GroupVersionResource]context.CancelFunc{}}
}

// Wait returns when the watches have ended, which they do with the context of Read.
func (r *References) Wait() { r.running.Wait() }

// Read answers for these objects and forgets all others. It also says when to call it again even if changed is not called, or zero.
func (r *References) Read(ctx context.Context, refs []Ref) (found map[Ref]Found, again time.Time) {
	found = make(map[Ref]Found, len(refs))
	places, mappings := make(map[Ref]location, len(refs)), map[schema.GroupVersionKind]*mapping{}
	for _, ref := range refs {
		m := mappings[ref.Kind]
		if m == nil {
			m = r.mappings[ref.Kind].refreshed(ctx, r.view, ref.Kind)
			mappings[ref.Kind] = m
			again = clock.Sooner(again, m.due)
		}
		at := location{resource: m.resource, name: ref.Name}
		if m.namespaced {
			at.namespace = ref.Namespace
		}
		validName := at.name != "" && rest.IsValidPathSegmentName(at.name) == nil && rest.IsValidPathSegmentName(at.namespace) == nil
		if m.resource.Empty() || !validName {
			found[ref] = Found{Known: m.err == nil, Err: m.err}
		} else {
			places[ref] = at
		}
	}
	r.mappings = mappings
	r.watch(ctx, places)
	var reading errgroup.Group
	reading.SetLimit(readsAtOnce)
	for at, home := range r.stale(places) {
		reading.Go(func() error { r.get(ctx, at, home); return nil })
	}
	_ = reading.Wait() // Each keeps its own error.
	r.mu.Lock()
	defer r.mu.Unlock()
	for ref, at := range places {
		found[ref] = r.cache[at].Found
		again = clock.Sooner(again, r.cache[at].due)
	}
	return found, again
}

// stale cuts the cache down to these places, and returns those that must be read. Each comes with its home from before
// the read, so that an object of an old CRD is never credited to a new CRD.
func (r *References) stale(places map[Ref]location) map[location]Home {
	r.mu.Lock()
	defer r.mu.Unlock()
	kept, stale := make(map[location]*cached, len(places)), map[location]Home{}
	for _, at := range places {
		entry := r.cache[at]
		if entry == nil {
			entry = &cached{}
		}
		kept[at] = entry
		home, known := r.view.home(at.resource.GroupResource())
		switch {
		case !known:
			*entry = cached{}
		case entry.Err != nil && time.Now().Before(entry.due):
		case !entry.fresh || entry.Err != nil || entry.Home != home:
			stale[at] = home
			entry.fresh = true
		}
	}
	r.cache = kept
	return stale
}

func (r *References) get(ctx context.Context, at location, home Home) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	object, err := r.view.cluster.Objects.Resource(at.resource).Namespace(at.namespace).Get(ctx, at.name, metav1.GetOptions{})
	found := Found{Known: true, Home: home}
	if err == nil {
		found.Object = NewObject(object)
	} else if !isObjectNotFound(err, at.name) {
		found = Found{Err: fmt.Errorf("read %s %s: %w", at.resource.GroupResource(), api.Key{Namespace: at.namespace, Name: at.name}.Path(), err)}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := r.cache[at]
	entry.Found = found
	if found.Known {
		entry.failures, entry.due = 0, time.Time{}
	} else {
		entry.failures++
		entry.due = time.Now().Add(RetryDelay(entry.failures))
	}
}

// isObjectNotFound is true for the server's 404 about this very object, and not for a proxy's or for that of a resource that is not served.
func isObjectNotFound(err error, name string) bool {
	var status *apierrors.StatusError
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) &&
		errors.As(err, &status) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == name
}

// watch keeps a watch on each resource in use, and on the two that nearly every profile will use.
func (r *References) watch(ctx context.Context, places map[Ref]location) {
	used := map[schema.GroupVersionResource]bool{Secrets: true, configMaps: true}
	for _, at := range places {
		used[at.resource] = true
	}
	maps.DeleteFunc(r.watches, func(resource schema.GroupVersionResource, stop context.CancelFunc) bool {
		if !used[resource] {
			stop()
		}
		return !used[resource]
	})
	for resource := range used {
		if r.watches[resource] == nil {
			r.watches[resource] = r.start(ctx, resource)
		}
	}
}

// start waits a moment for the watch to begin, since any object that is read earlier has to be read again.
func (r *References) start(ctx context.Context, resource schema.GroupVersionResource) context.CancelFunc {
	ctx, stop := context.WithCancel(ctx)
	waiting, begun := context.WithCancel(ctx)
	defer begun()
	// Each failure of the watch calls this too, so a resource that may be read but not watched is polled.
	invalidate := func() {
		defer begun()
		defer r.changed()
		r.mu.Lock()
		defer r.mu.Unlock()
		for at, entry := range r.cache {
			entry.fresh = entry.fresh && at.resource != resource
		}
	}
	r.view.start(ctx, &r.running, listWatch{
		resource: resource, detail: changesOnly,
		listed: func([]metav1.Object) { invalidate() },
		broken: func(error) { invalidate() },
		changed: func(object metav1.Object, deleted bool) {
			r.mu.Lock()
			defer r.mu.Unlock()
			entry := r.cache[location{resource, object.GetNamespace(), object.GetName()}]
			if entry != nil && (deleted || entry.Object == nil || entry.Object.GetResourceVersion() != object.GetResourceVersion()) {
				entry.fresh = false
				r.changed()
			}
		},
	})
	_ = clock.Sleep(waiting, time.Second)
	return stop
}
