package observe

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/redact"
)

// Subscription follows the objects that pass some filters, through the watches that a monitor has for all its users.
type Subscription struct {
	m          *Monitor
	selections []*selection
}

// Subscription returns one that calls notify, which must not block, whenever Take has something new. Replace starts it.
func (m *Monitor) Subscription(filters []Filter, notify func()) *Subscription {
	s := &Subscription{m: m}
	for _, filter := range filters {
		s.selections = append(s.selections, &selection{Filter: filter, notify: notify})
	}
	return s
}

// Replace ends some subscriptions and starts others. Each kind that gets a new one is listed again, once.
func (m *Monitor) Replace(ended, started []*Subscription) {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed := map[*watch]bool{}
	for _, subscription := range ended {
		for _, s := range subscription.selections {
			changed[s.watch] = true
			s.watch.release(s)
		}
	}
	for _, subscription := range started {
		for _, s := range subscription.selections {
			w := m.watchFor(s.Kind)
			changed[w] = true
			w.serve(s)
		}
	}
	for w := range changed {
		w.adjust()
	}
}

// News is what a subscription has seen since it was last asked.
type News struct {
	// Changes has those of each filter.
	Changes []Changes
	// Complete says that with these changes the subscriber has every object. It is false while a kind is being listed.
	Complete bool
	// Failure says why the objects cannot be known. It is free of Secrets.
	Failure string
}

// Take returns the news of all the filters at one moment, so an object that passes from one to another is never in neither.
func (s *Subscription) Take() News {
	s.m.mu.Lock()
	defer s.m.mu.Unlock()
	news := News{Complete: true}
	for i, each := range s.selections {
		if each.watch != nil && each.recover() {
			each.watch.listAgain()
			each.watch.adjust()
		}
		if failure := cmp.Or(each.failure, each.excess); failure != nil && news.Failure == "" {
			news.Failure = fmt.Sprintf("selector %d (%s): %s", i+1, each.Kind.Kind, redact.Public(failure))
		}
		news.Changes = append(news.Changes, each.changes)
		news.Complete = news.Complete && each.listed
		each.changes = Changes{}
	}
	news.Complete = news.Complete && news.Failure == ""
	return news
}

// apartKey names a watch for selections that cannot share their kind's: they ask for another version, or the cluster
// grants a watch only within a namespace.
type apartKey struct {
	kind      schema.GroupVersionKind
	namespace string
}

// watchFor returns the kind's one watch, unless that is of another version.
func (m *Monitor) watchFor(kind schema.GroupVersionKind) *watch {
	if w := m.watchOf(kind); w.kind == kind {
		return w
	}
	return m.watchApart(apartKey{kind: kind})
}

func (m *Monitor) watchApart(key apartKey) *watch {
	if m.apart == nil {
		m.apart = map[apartKey]*watch{}
	}
	if m.apart[key] == nil {
		m.apart[key] = m.newWatch(key.kind)
		m.apart[key].apart = &key
	}
	return m.apart[key]
}

// serve adds a selection. The caller then calls adjust.
func (w *watch) serve(s *selection) {
	s.watch = w
	w.selections = append(w.selections, s)
	w.listAgain()
}

func (w *watch) release(s *selection) {
	s.watch = nil
	w.selections = slices.DeleteFunc(w.selections, func(each *selection) bool { return each == s })
}

// setApart moves each selection to the watch that target names, unless that is nil. It reports whether any has moved.
func (w *watch) setApart(target func(*selection) *apartKey) bool {
	changed := map[*watch]bool{}
	for _, s := range slices.Clone(w.selections) {
		if key := target(s); key != nil {
			other := w.m.watchApart(*key)
			w.release(s)
			other.serve(s)
			changed[w], changed[other] = true, true
		}
	}
	for each := range changed {
		each.adjust()
	}
	return len(changed) > 0
}

// splitByNamespace follows a refusal. Users that need only one namespace must not lose it because the shared watch asks
// for all.
func (w *watch) splitByNamespace() bool {
	if w.inUse.namespace != "" {
		return false
	}
	return w.setApart(func(s *selection) *apartKey {
		if s.Namespace == "" && w.wanted.namespace == "" {
			return nil
		}
		return &apartKey{kind: s.Kind, namespace: s.Namespace}
	})
}
