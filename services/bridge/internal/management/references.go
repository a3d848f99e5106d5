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
	// Known with no Object says that the server has denied its existence.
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
	feeds    sync.WaitGroup

	mu   sync.Mutex
	held map[location]*held
}

type location struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

type held struct {
	Found
	fresh    bool
	failures int
	due      time.Time
}

// NewReferences returns one that calls changed when Read would give another answer.
func NewReferences(view *View, changed func()) *References {
	return &References{view: view, changed: changed, held: map[location]*held{}, watches: map[schema.GroupVersionResource]context.CancelFunc{}}
}

// Wait returns when the watches have ended, which they do with the context of Read.
func (r *References) Wait() { r.feeds.Wait() }

// Read answers for these objects and forgets all others. It also says when, if at all, to ask again unprompted.
func (r *References) Read(ctx context.Context, refs []Ref) (found map[Ref]Found, again time.Time) {
	found = make(map[Ref]Found, len(refs))
	places, mappings := make(map[Ref]location, len(refs)), map[schema.GroupVersionKind]*mapping{}
	for _, ref := range refs {
		m := mappings[ref.Kind]
		if m == nil {
			m = r.mappings[ref.Kind].renewed(ctx, r.view, ref.Kind)
			mappings[ref.Kind], again = m, clock.Sooner(again, m.due)
		}
		at := location{resource: m.resource, name: ref.Name}
		if m.namespaced {
			at.namespace = ref.Namespace
		}
		if m.resource.Empty() || at.name == "" || rest.IsValidPathSegmentName(at.name) != nil || rest.IsValidPathSegmentName(at.namespace) != nil {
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
		found[ref], again = r.held[at].Found, clock.Sooner(again, r.held[at].due)
	}
	return found, again
}

// stale holds on to exactly these places, and returns those to read. Each has its home from before the reading, so that
// an object of an old CRD is never credited to a new one.
func (r *References) stale(places map[Ref]location) map[location]Home {
	r.mu.Lock()
	defer r.mu.Unlock()
	kept, stale := make(map[location]*held, len(places)), map[location]Home{}
	for _, at := range places {
		h := r.held[at]
		if h == nil {
			h = &held{}
		}
		kept[at] = h
		switch home, known := r.view.home(at.resource.GroupResource()); {
		case !known:
			*h = held{}
		case h.Err != nil && time.Now().Before(h.due):
		case !h.fresh || h.Err != nil || h.Home != home:
			stale[at], h.fresh = home, true
		}
	}
	r.held = kept
	return stale
}

func (r *References) get(ctx context.Context, at location, home Home) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	object, err := r.view.cluster.Objects.Resource(at.resource).Namespace(at.namespace).Get(ctx, at.name, metav1.GetOptions{})
	found := Found{Known: true, Home: home}
	if err == nil {
		found.Object = NewObject(object)
	} else if !deniesObject(err, at.name) {
		found = Found{Err: fmt.Errorf("read %s %s: %w", at.resource.GroupResource(), api.Key{Namespace: at.namespace, Name: at.name}.Path(), err)}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.held[at]
	h.Found = found
	if found.Known {
		h.failures, h.due = 0, time.Time{}
	} else {
		h.failures++
		h.due = time.Now().Add(Pause(h.failures))
	}
}

// deniesObject tells the server's word on an object from the 404 of a proxy, or of a resource that is not served.
func deniesObject(err error, name string) bool {
	var status *apierrors.StatusError
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) &&
		errors.As(err, &status) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == name
}

// watch keeps a watch on each resource in use, and on the two that nearly every profile will use.
func (r *References) watch(ctx context.Context, places map[Ref]location) {
	used := map[schema.GroupVersionResource]bool{Secrets(): true, configMaps(): true}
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

// start waits a moment for the watch to begin, since all that is read before has to be read again.
func (r *References) start(ctx context.Context, resource schema.GroupVersionResource) context.CancelFunc {
	ctx, stop := context.WithCancel(ctx)
	waiting, begun := context.WithCancel(ctx)
	defer begun()
	// This also comes with each failure, so a resource that may be read but not watched is polled.
	doubtAll := func() {
		defer begun()
		defer r.changed()
		r.mu.Lock()
		defer r.mu.Unlock()
		for at, h := range r.held {
			h.fresh = h.fresh && at.resource != resource
		}
	}
	r.view.start(ctx, &r.feeds, feed{
		resource: resource, detail: changesOnly,
		listed: func([]metav1.Object) { doubtAll() },
		broken: func(error) { doubtAll() },
		changed: func(object metav1.Object, deleted bool) {
			r.mu.Lock()
			defer r.mu.Unlock()
			h := r.held[location{resource, object.GetNamespace(), object.GetName()}]
			if h != nil && (deleted || h.Object == nil || h.Object.GetResourceVersion() != object.GetResourceVersion()) {
				h.fresh = false
				r.changed()
			}
		},
	})
	_ = clock.Sleep(waiting, time.Second)
	return stop
}
