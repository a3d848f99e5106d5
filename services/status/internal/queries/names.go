package queries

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
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

const (
	mostExact   = 100
	mostSimilar = 10
	// longestName is Kubernetes's limit.
	longestName = 253
)

// Names looks a name up.
var Names = ofOneFold("names", func(f fold.View, _ contract.NamesQuery) bool { return f.First() }, lookUp)

func lookUp(f fold.View, query contract.NamesQuery) (contract.Names, error) {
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
	for key := range keys(f, slices.Compact(slices.Sorted(slices.Values(query.Kinds)))...) {
		edits, near := wording.Slips(query.Name, key.Name)
		switch {
		case key.Name == query.Name:
			names.Exact = append(names.Exact, key)
		case near:
			similar = append(similar, candidate{key, edits})
		case strings.Contains(key.Name, lower):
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

// keys yields the stored objects of some kinds that any role may read, and the deleted profiles that clusters still have.
func keys(f fold.View, kinds ...api.Kind) iter.Seq[api.Key] {
	return func(yield func(api.Key) bool) {
		for key := range f.Desired.Catalog.All(kinds...) {
			if !key.Kind.Confidential() && f.Shows(key.Kind) && !yield(key) {
				return
			}
		}
		for _, key := range f.Common.Deleted {
			if slices.Contains(kinds, key.Kind) && f.Desired.Catalog.Get(key) == nil && !yield(key) {
				return
			}
		}
	}
}

// storedCluster checks a key that comes from a query. The key must be in one of the fold's partitions.
func storedCluster(f fold.View, key api.Key) (*fold.Cluster, error) {
	if c := f.Clusters.Get(key); c != nil {
		return c, nil
	}
	if !key.Kind.IsCluster() {
		return nil, fmt.Errorf("%q is no cluster; write SveltosCluster/NAMESPACE/NAME", strings.TrimSpace(key.String()))
	}
	return nil, unknown(f, key)
}

// knownProfile checks a key that comes from a query. A deleted profile is known until it has left its clusters.
func knownProfile(f fold.View, key api.Key) error {
	switch {
	case !key.Kind.IsProfile():
		return fmt.Errorf("%q is no profile; write ClusterProfile/NAME or Profile/NAMESPACE/NAME", strings.TrimSpace(key.String()))
	case f.Desired.Catalog.Get(key) == nil && f.Totals.Profiles[key] == nil && !slices.Contains(f.Common.Deleted, key):
		return unknown(f, key)
	}
	return nil
}

// unknown is the error for an object that a query names and the fleet does not have.
func unknown(f fold.View, key api.Key) error {
	names, _ := lookUp(f, contract.NamesQuery{Kinds: []api.Kind{key.Kind}, Name: key.Name})
	if near := slices.Concat(names.Exact, names.Similar); len(near) > 0 {
		return fmt.Errorf("%s %w; did you mean %q?", key, contract.ErrNotFound, near[0].Path())
	}
	return fmt.Errorf("%s %w", key, contract.ErrNotFound)
}
