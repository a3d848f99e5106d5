package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	mostExact   = 100
	mostSimilar = 10
	// longestName is Kubernetes's limit.
	longestName = 253
)

// Names looks a name up.
func (f *Fleet) Names(query contract.NamesQuery) (contract.Names, error) {
	names := contract.Names{Exact: []api.Key{}, Similar: []api.Key{}}
	if len(query.Kinds) == 0 {
		return names, errors.New("name at least one kind to look among")
	}
	for _, kind := range query.Kinds {
		if kind.APIVersion() == "" {
			return names, fmt.Errorf("unknown kind %q", kind)
		}
	}
	type candidate struct {
		key   api.Key
		edits int
	}
	var similar []candidate
	lower := strings.ToLower(query.Name)
	for key := range f.keys(slices.Compact(slices.Sorted(slices.Values(query.Kinds)))) {
		if key.Name == query.Name {
			names.Exact = append(names.Exact, key)
		} else if edits, near := wording.Slips(query.Name, key.Name); near {
			similar = append(similar, candidate{key, edits})
		} else if strings.Contains(key.Name, lower) {
			similar = append(similar, candidate{key, longestName})
		}
	}
	slices.SortFunc(names.Exact, api.Key.Compare)
	names.Exact = names.Exact[:min(len(names.Exact), mostExact)]
	slices.SortFunc(similar, func(a, b candidate) int { return cmp.Or(a.edits-b.edits, a.key.Compare(b.key)) })
	for _, c := range similar[:min(len(similar), mostSimilar)] {
		names.Similar = append(names.Similar, c.key)
	}
	return names, nil
}

func (f *Fleet) keys(kinds []api.Kind) iter.Seq[api.Key] {
	return func(yield func(api.Key) bool) {
		for key := range f.catalog.All(kinds...) {
			if !key.Kind.Confidential() && !yield(key) {
				return
			}
		}
		for key := range f.profiles {
			if slices.Contains(kinds, key.Kind) && f.catalog.Get(key) == nil && !yield(key) {
				return
			}
		}
	}
}

// unknown is the error for an object that a query names and the fleet does not have.
func (f *Fleet) unknown(key api.Key) error {
	names, _ := f.Names(contract.NamesQuery{Kinds: []api.Kind{key.Kind}, Name: key.Name})
	if near := slices.Concat(names.Exact, names.Similar); len(near) > 0 {
		return fmt.Errorf("%s %w; did you mean %q?", key, contract.ErrNotFound, near[0].Path())
	}
	return fmt.Errorf("%s %w", key, contract.ErrNotFound)
}
