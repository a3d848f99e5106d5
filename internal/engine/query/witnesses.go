package query

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/wire"
)

func (p *pool) eachPicksSome() bool { return !slices.Contains(p.counts, 0) }

// witnesses names an object for each selector that picks any. It keeps those of the last that are still picked, so that
// the coming of another object changes no finding.
func (p *pool) witnesses(last []wire.Found) []wire.Found {
	candidates := slices.Clone(last)
	for selector, count := range p.counts {
		if count > 0 && !slices.ContainsFunc(candidates, func(object wire.Found) bool { return p.picks(selector, object) }) {
			candidates = append(candidates, p.query.identify(p.firstOf(selector)))
		}
	}
	slices.SortFunc(candidates, compareIdentities)

	var needed []wire.Found
	witnessed := make([]bool, len(p.counts))
	for _, object := range candidates {
		isNeeded := false
		for selector := range witnessed {
			if !witnessed[selector] && p.picks(selector, object) {
				witnessed[selector], isNeeded = true, true
			}
		}
		if isNeeded {
			needed = append(needed, object)
		}
	}
	return needed
}

func (p *pool) picks(selector int, object wire.Found) bool {
	at := place{selector, types.NamespacedName{Namespace: object.Namespace, Name: object.Name}}
	_, picked := p.picked[at]
	return picked && compareIdentities(p.query.identify(at), object) == 0
}

// firstOf is for a selector that picks some object.
func (p *pool) firstOf(selector int) (first place) {
	found := false
	for at := range p.picked {
		if at.selector == selector && (!found || at.compare(first) < 0) {
			first, found = at, true
		}
	}
	return first
}
