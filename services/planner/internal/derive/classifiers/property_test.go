package classifiers_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/pkg/contract"
)

// model is what the people and the cluster a have said. No profile reads the labels, so nothing is stopped.
type model struct {
	// own has the labels that people have set, and applied those of the cluster's document.
	own, applied map[string]string
	classifiers  map[string]*modelled
	cut          bool
}

type modelled struct {
	labels map[string]string
	kind   string
	// last is the last answer to the present selector, and known says that it is the present one too.
	last  *bool
	known bool
}

func written(labels map[string]string, between, separator string) string {
	var items []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		items = append(items, key+between+labels[key])
	}
	return strings.Join(items, separator)
}

// judge checks the labels after a step, given those before it. Removed is the label that a person has just taken off.
func (m *model) judge(t *rapid.T, w *world, before map[string]string, ownedBefore map[string]bool, removed string) {
	entry := w.entry("a")
	for _, key := range []string{"k", "l"} {
		value, has := entry.Object.GetLabels()[key]
		owner, owned := entry.Classified.Owners[key]
		var wanted []string
		anyOpen, listedByOpen := false, false
		for _, c := range m.classifiers {
			listed, lists := c.labels[key]
			matches := c.last != nil && *c.last
			if lists && matches {
				wanted = append(wanted, listed)
			}
			open := c.last == nil || !matches && (!c.known || m.cut)
			anyOpen, listedByOpen = anyOpen || open, listedByOpen || open && lists
		}
		own, isOwn := m.own[key]
		switch {
		case isOwn:
			if value != own || owned {
				t.Fatalf("a person's %s=%s has become %s", key, own, w.labels("a"))
			}
		case has != owned, owned && m.classifiers[owner.Name] == nil:
			t.Fatalf("%s has no owner in %s", key, w.labels("a"))
		case !has && wanted != nil:
			t.Fatalf("%s is missing, though a classifier that matches wants it", key)
		case !has && ownedBefore[key] && listedByOpen && key != removed:
			t.Fatalf("%s is removed, though a classifier that lists it has not answered", key)
		case has && !slices.Contains(wanted, value) && (!anyOpen || value != before[key]):
			t.Fatalf("nothing wants %s in %s", key, w.labels("a"))
		}
	}
}

func TestLabelsAreWhatPeopleAndKnownAnswersWant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, m := newWorld(t, "a"), &model{own: map[string]string{}, classifiers: map[string]*modelled{}}
		names, keys, values := rapid.SampledFrom([]string{"one", "two", "three"}), rapid.SampledFrom([]string{"k", "l"}), rapid.SampledFrom([]string{"p", "q"})
		stored := func(t *rapid.T) (string, *modelled) {
			name := names.Draw(t, "classifier")
			if m.classifiers[name] == nil {
				t.Skip()
			}
			return name, m.classifiers[name]
		}
		var removed string
		var before map[string]string
		ownedBefore := map[string]bool{}
		t.Repeat(map[string]func(*rapid.T){
			"apply a classifier": func(t *rapid.T) {
				name := names.Draw(t, "classifier")
				next := &modelled{labels: rapid.MapOfN(keys, values, 1, 2).Draw(t, "labels")}
				switch last := m.classifiers[name]; {
				case last != nil && rapid.Bool().Draw(t, "same selector"):
					next.kind, next.last, next.known = last.kind, last.last, last.known
				default:
					next.kind = "Kind" + strings.Repeat("x", len(w.changes))
				}
				m.classifiers[name] = next
				w.apply(classifier(name, written(next.labels, "=", " "), selecting(next.kind)))
			},
			"delete a classifier": func(t *rapid.T) {
				name, _ := stored(t)
				delete(m.classifiers, name)
				w.delete(name)
			},
			"answer": func(t *rapid.T) {
				name, c := stored(t)
				c.last, c.known, m.cut = new(rapid.Bool().Draw(t, "matching")), true, false
				w.answer("a", name, *c.last)
				w.wait(time.Minute)
			},
			"fail": func(t *rapid.T) {
				name, c := stored(t)
				c.known = false
				w.fail("a", name)
			},
			"cut": func(*rapid.T) {
				m.cut = true
				w.cut("a")
			},
			"apply the cluster": func(t *rapid.T) {
				for key := range m.applied {
					delete(m.own, key)
				}
				m.applied = rapid.MapOfN(keys, values, 0, 1).Draw(t, "labels")
				maps.Copy(m.own, m.applied)
				w.apply(cluster("a", written(m.applied, ": ", ", ")))
			},
			"label": func(t *rapid.T) {
				key, value := keys.Draw(t, "key"), values.Draw(t, "value")
				m.own[key] = value
				w.label("a", key+"="+value)
			},
			"unlabel": func(t *rapid.T) {
				removed = keys.Draw(t, "key")
				delete(m.own, removed)
				w.try(nil, contract.TypeClusterLabel, labelEdit("a", removed+"-"))
			},
			"restart": func(*rapid.T) { w.wantNoChange(w.restart) },
			"": func(t *rapid.T) {
				m.judge(t, w, before, ownedBefore, removed)
				before, removed = w.entry("a").Object.GetLabels(), ""
				clear(ownedBefore)
				for key := range w.entry("a").Classified.Owners {
					ownedBefore[key] = true
				}
			},
		})
	})
}
