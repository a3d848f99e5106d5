package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/wire"
)

// place names an object in a pool. One that two selectors pick has two places.
type place struct {
	selector int
	types.NamespacedName
}

// compare gives the pool's order: by selector, and then by namespace and name.
func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.selector, other.selector), strings.Compare(p.Namespace, other.Namespace), strings.Compare(p.Name, other.Name))
}

func inOrder[V any](byPlace map[place]V) []place {
	return slices.SortedFunc(maps.Keys(byPlace), place.compare)
}

// pool has the objects that a query's selectors pick. A change of one object costs the same however many there are.
type pool struct {
	query *Query
	// unsifted has the objects that a selector's rules or script have yet to see as they are now.
	unsifted map[place]observe.Item
	picked   map[place]observe.Item
	// faults has the error that the rules or the script have met on an object.
	faults faults
	// counts has how many objects each selector picks, and secrets how many of them all hold a Secret's values.
	counts  []int
	secrets int
	// changed is told of each place whose object has come, changed or gone.
	changed func(place)
}

func newPool(query *Query, changed func(place)) *pool {
	return &pool{
		query: query, unsifted: map[place]observe.Item{}, picked: map[place]observe.Item{},
		counts: make([]int, len(query.filters)), changed: changed,
	}
}

// take takes in the changes of each selector's filter.
func (p *pool) take(all []observe.Changes) {
	for selector, changes := range all {
		if changes.Reset {
			p.forget(selector)
		}
		narrows := p.query.selectors[selector].HasRules() || p.query.hasSelectorScript(selector)
		for name, item := range changes.Items {
			switch at := (place{selector, name}); {
			case item == nil:
				p.settle(at, nil, "")
			case narrows:
				p.unsifted[at] = *item
			default:
				p.settle(at, item, "")
			}
		}
	}
}

func (p *pool) forget(selector int) {
	for _, at := range slices.Concat(inOrder(p.unsifted), inOrder(p.picked), inOrder(p.faults.byPlace)) {
		if at.selector == selector {
			p.settle(at, nil, "")
		}
	}
}

// settle puts an object in its place, or with nil leaves the place empty.
func (p *pool) settle(at place, item *observe.Item, fault string) {
	delete(p.unsifted, at)
	p.faults.set(at, fault)
	before, had := p.picked[at]
	if had {
		p.count(at, before, -1)
		delete(p.picked, at)
	}
	if item != nil {
		kept := *item
		if !p.query.keepsObjects() {
			kept.JSON = nil
		}
		p.picked[at] = kept
		p.count(at, kept, 1)
		if had && before.Secret == kept.Secret && slices.Equal(before.JSON, kept.JSON) {
			return
		}
	}
	if had || item != nil {
		p.changed(at)
	}
}

func (p *pool) count(at place, item observe.Item, by int) {
	p.counts[at.selector] += by
	if item.Secret {
		p.secrets += by
	}
}

// sift has the rules and scripts of the selectors look at the objects that have changed. After an error it can be called again.
func (p *pool) sift(ctx context.Context) error {
	forScript := make([][]place, len(p.counts))
	for _, at := range inOrder(p.unsifted) {
		item := p.unsifted[at]
		holds, fault := p.anyRuleHolds(ctx, at)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case fault != nil:
			p.settle(at, nil, fault.Error())
		case holds:
			p.settle(at, &item, "")
		case p.query.hasSelectorScript(at.selector):
			forScript[at.selector] = append(forScript[at.selector], at)
		default:
			p.settle(at, nil, "")
		}
	}
	for selector, places := range forScript {
		err := p.query.runOnEach(ctx, p.query.selectorScript(selector), places, p.unsifted, func(at place, said renderer.Observed) {
			if item := p.unsifted[at]; said.Matching {
				p.settle(at, &item, "")
			} else {
				p.settle(at, nil, said.Fault)
			}
		})
		if err != nil {
			return err
		}
	}
	// A map keeps the room that it once needed, and a walk through it the cost.
	p.unsifted = map[place]observe.Item{}
	return nil
}

func (p *pool) anyRuleHolds(ctx context.Context, at place) (bool, error) {
	selector := p.query.selectors[at.selector]
	if !selector.HasRules() {
		return false, nil
	}
	object, err := wire.DecodeUnstructured(p.unsifted[at].JSON)
	if err != nil {
		return false, errTooDeep // It has been encoded from JSON, so nothing else can be wrong with it.
	}
	return selector.AnyRuleHolds(ctx, object)
}

// faults has the errors that code has met on single objects.
type faults struct {
	byPlace map[place]string
	// first is the first of the places in the pool's order, or nil if that must be looked for.
	first *place
}

// set takes in the error on an object, or with "" that there is none.
func (f *faults) set(at place, fault string) {
	if fault == "" {
		delete(f.byPlace, at)
		if f.first != nil && *f.first == at {
			f.first = nil
		}
		return
	}
	if f.byPlace == nil {
		f.byPlace = map[place]string{}
	}
	f.byPlace[at] = fault
	if f.first != nil && at.compare(*f.first) < 0 {
		f.first = &at
	}
}

// describe gives the first error and its object, or "" if there is none.
func (f *faults) describe(query *Query) string {
	if len(f.byPlace) == 0 {
		return ""
	}
	if f.first == nil {
		f.first = new(slices.MinFunc(slices.Collect(maps.Keys(f.byPlace)), place.compare))
	}
	at := *f.first
	return query.identify(at).Kind + " " + strings.TrimPrefix(at.String(), "/") + ": " + f.byPlace[at]
}
