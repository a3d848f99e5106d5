// Package drift watches the metadata of deployed objects, with one watch for each kind.
package drift

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/backoff"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/deployer/internal/apply"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
)

// Sighting is what the metadata of an object tells. The zero value says that it is gone or must be read.
type Sighting struct {
	// Plain and Helm are apply.Fields for the two managers.
	Plain, Helm string
	// Version is set for objects that are watched for any change.
	Version string
}

// Interest says how an object is watched.
type Interest struct {
	APIVersion string
	// AnyChange asks to hear of every write, and not only of those that take a field from Tender.
	AnyChange bool
}

// Monitor is safe for concurrent use.
type Monitor struct {
	client *kube.Client
	log    *slog.Logger
	notify func()
	group  sync.WaitGroup

	mu        sync.Mutex
	interests map[wire.ObjectID]Interest
	watches   map[schema.GroupKind]*watch
	last      map[wire.ObjectID]Sighting
	news      map[wire.ObjectID]Sighting
}

type watch struct {
	stop context.CancelFunc
	// trouble is why the kind cannot be watched, if it cannot.
	trouble string
}

// New returns a monitor that calls notify, which must not block, whenever Take has something.
func New(client *kube.Client, log *slog.Logger, notify func()) *Monitor {
	return &Monitor{client: client, log: log, notify: notify}
}

// Watch replaces the set of objects. Each that is new to it is sighted once, whether it changes or not.
func (m *Monitor) Watch(ctx context.Context, interests map[wire.ObjectID]Interest) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(interests)+len(m.interests) == 0 {
		return
	}
	if m.watches == nil {
		m.watches, m.last = map[schema.GroupKind]*watch{}, map[wire.ObjectID]Sighting{}
	}
	versions := map[schema.GroupKind]string{}
	for id, interest := range interests {
		kind := schema.GroupKind{Group: id.Group, Kind: id.Kind}
		if versions[kind] = interest.APIVersion; m.watches[kind] != nil && m.interests[id] != interest {
			delete(m.last, id)
			m.tell(id, Sighting{})
		}
	}
	for id := range m.last {
		if _, stays := interests[id]; !stays {
			delete(m.last, id)
		}
	}
	m.interests = interests
	for kind, w := range m.watches {
		if _, needed := versions[kind]; !needed {
			w.stop()
			delete(m.watches, kind)
		}
	}
	for kind, version := range versions {
		if m.watches[kind] == nil {
			watching, stop := context.WithCancel(ctx)
			w := &watch{stop: stop}
			m.watches[kind] = w
			m.group.Go(func() { m.keepWatching(watching, w, kind.WithVersion(version)) })
		}
	}
}

// Take returns the last sighting of each object that has changed since the call before.
func (m *Monitor) Take() map[wire.ObjectID]Sighting {
	m.mu.Lock()
	defer m.mu.Unlock()
	news := m.news
	m.news = nil
	return news
}

// Trouble says why a kind cannot be watched, or "".
func (m *Monitor) Trouble(kind schema.GroupKind) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if w := m.watches[kind]; w != nil {
		return w.trouble
	}
	return ""
}

// Wait returns once the watches have ended with their context.
func (m *Monitor) Wait() { m.group.Wait() }

func (m *Monitor) keepWatching(ctx context.Context, w *watch, kind schema.GroupVersionKind) {
	for failures := 1; ; failures++ {
		resource, err := m.client.AnyResource(ctx, kind)
		if err == nil {
			err = m.client.FollowMetadata(ctx, resource, m.follower(kind.GroupKind(), func() { failures = 1; m.setTrouble(w, nil) }))
		}
		if ctx.Err() != nil {
			return
		}
		if apierrors.IsForbidden(err) {
			m.setTrouble(w, err)
		}
		m.log.Debug("a watch for drift ended", "kind", kind.GroupKind(), "error", err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff.After(failures, 250*time.Millisecond)):
		}
	}
}

func (m *Monitor) setTrouble(w *watch, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if w.trouble = ""; err != nil {
		w.trouble = err.Error()
	}
	m.notify()
}

func (m *Monitor) follower(kind schema.GroupKind, listed func()) kube.Follower {
	// missing holds the objects that a listing has yet to show.
	var missing map[wire.ObjectID]bool
	return kube.Follower{
		Listing: func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			missing = map[wire.ObjectID]bool{}
			for id := range m.interests {
				if id.Group == kind.Group && id.Kind == kind.Kind {
					missing[id] = true
				}
			}
		},
		Seen: func(object metav1.Object, gone bool) bool {
			id := wire.ObjectID{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
			if delete(missing, id); gone {
				object = nil
			}
			m.sight(id, object)
			return false
		},
		Listed: func() bool {
			for id := range missing {
				m.sight(id, nil)
			}
			listed()
			return false
		},
	}
}

func (m *Monitor) sight(id wire.ObjectID, object metav1.Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	interest, watched := m.interests[id]
	if !watched {
		return
	}
	var now Sighting
	if object != nil {
		now.Plain, now.Helm = apply.Fields(object, apply.ManagerPlain), apply.Fields(object, apply.ManagerHelm)
		if interest.AnyChange {
			now.Version = object.GetResourceVersion()
		}
	}
	if last, seen := m.last[id]; !seen || last != now {
		m.last[id] = now
		m.tell(id, now)
	}
}

func (m *Monitor) tell(id wire.ObjectID, sighting Sighting) {
	if m.news == nil {
		m.news = map[wire.ObjectID]Sighting{}
	}
	m.news[id] = sighting
	m.notify()
}
