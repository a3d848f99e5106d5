// Package observe watches deployed objects for drift and for readiness, and the objects that queries select, with one
// watch for each kind.
package observe

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/pkg/api"
)

// Observation is what the metadata of an object tells. The zero value says that it is gone or must be read.
type Observation struct {
	// Plain and Helm are apply.Fields for the two managers.
	Plain, Helm string
	// Version is set for objects that are watched for any change.
	Version string
}

// Interest says how an object is watched.
type Interest struct {
	APIVersion string
	// Drift asks for an observation of each write that takes a field from Tender, and AnyChange for one of every write.
	Drift, AnyChange bool
	// Readiness asks for a status, which takes whole objects and not only their metadata.
	Readiness bool
	// Label, if set, is a selector that the object should match. The watch may then leave out all that do not.
	Label string
	// Track, if set, is a label whose value Tracked is to know. It is the same for all the objects of a kind.
	Track string
}

// With asks for all that either interest does.
func (i Interest) With(other Interest) Interest {
	if other == (Interest{}) {
		return i
	}
	if i.Label != other.Label {
		i.Label = ""
	}
	i.Track = cmp.Or(i.Track, other.Track)
	i.Drift, i.AnyChange, i.Readiness = i.Drift || other.Drift, i.AnyChange || other.AnyChange, i.Readiness || other.Readiness
	return i
}

func (i Interest) wantsChanges() bool { return i.Drift || i.AnyChange }

// Monitor holds the watches on one cluster. It and its observers are safe for concurrent use.
type Monitor struct {
	client *kube.Client
	// namespace, unless it is empty, is the only one that the monitor watches.
	namespace string
	log       *slog.Logger
	group     sync.WaitGroup

	mu      sync.Mutex
	watches map[schema.GroupKind]*watch
	apart   map[apartKey]*watch
}

// New returns a monitor that watches nothing yet.
func New(client *kube.Client, log *slog.Logger) *Monitor {
	return &Monitor{client: client, log: log}
}

// Wait returns once the watches have ended, as each does when its last observer lets go of it.
func (m *Monitor) Wait() { m.group.Wait() }

// Observer is one user of a monitor.
type Observer struct {
	m      *Monitor
	notify func()

	// The monitor's lock guards the rest.
	interests     map[api.ObjectID]Interest
	last, changes map[api.ObjectID]Observation
}

// Observer returns one that calls notify, which must not block, whenever it has something new to tell.
func (m *Monitor) Observer(notify func()) *Observer { return &Observer{m: m, notify: notify} }

func kindOf(id api.ObjectID) schema.GroupKind {
	return schema.GroupKind{Group: id.Group, Kind: id.Kind}
}

// Watch replaces the observer's set of objects. Each that is new to it and is watched for drift is reported once, whether
// it changes or not.
func (o *Observer) Watch(interests map[api.ObjectID]Interest) {
	m := o.m
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(interests)+len(o.interests) == 0 {
		return
	}
	changed := map[*watch]bool{}
	for id, interest := range interests {
		before, had := o.interests[id]
		if had && before == interest {
			continue
		}
		w := m.watchOf(kindOf(id).WithVersion(interest.APIVersion))
		changed[w] = true
		if !had {
			w.observers[id] = append(w.observers[id], o)
		}
		w.wanted = w.wanted.covering(id, interest)
		delete(o.last, id)
		if w.stop != nil && interest.wantsChanges() {
			o.add(id, Observation{})
		}
	}
	for id := range o.interests {
		if _, stays := interests[id]; !stays {
			w := m.watches[kindOf(id)]
			w.observers[id] = slices.DeleteFunc(w.observers[id], func(each *Observer) bool { return each == o })
			if len(w.observers[id]) == 0 {
				delete(w.observers, id)
				w.forgetUnlessSeen(id)
			}
			changed[w] = true
			delete(o.last, id)
		}
	}
	o.interests = interests
	for w := range changed {
		w.adjust()
	}
}

// watchOf returns a kind's watch. That keeps the version with which it was first asked for.
func (m *Monitor) watchOf(kind schema.GroupVersionKind) *watch {
	if m.watches == nil {
		m.watches = map[schema.GroupKind]*watch{}
	}
	if m.watches[kind.GroupKind()] == nil {
		m.watches[kind.GroupKind()] = m.newWatch(kind)
	}
	return m.watches[kind.GroupKind()]
}

func (m *Monitor) newWatch(kind schema.GroupVersionKind) *watch {
	w := &watch{m: m, kind: kind, observers: map[api.ObjectID][]*Observer{}, objects: map[name]objectStatus{}}
	w.life, w.end = context.WithCancel(context.Background())
	return w
}

// Take returns the last observation of each object that has changed since the call before.
func (o *Observer) Take() map[api.ObjectID]Observation {
	o.m.mu.Lock()
	defer o.m.mu.Unlock()
	news := o.changes
	o.changes = nil
	return news
}

// Refusal says why the cluster does not let an object's kind be watched, or "".
func (o *Observer) Refusal(id api.ObjectID) string {
	o.m.mu.Lock()
	defer o.m.mu.Unlock()
	if w := o.m.watches[kindOf(id)]; w != nil && w.failure.forbidden {
		return w.failure.message
	}
	return ""
}

func (o *Observer) add(id api.ObjectID, observation Observation) {
	if o.changes == nil {
		o.changes = map[api.ObjectID]Observation{}
	}
	o.changes[id] = observation
	o.notify()
}
