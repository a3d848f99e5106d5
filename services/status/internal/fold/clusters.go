package fold

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
)

// Clusters finds clusters by key, in order, and by API server.
type Clusters struct {
	// Unprobed has the stored clusters whose plans were made without all that the probes have found.
	Unprobed Set

	// byKey also has clusters that are not stored, for as long as the streams say anything of them.
	byKey map[api.Key]*Cluster
	// sorted has the stored clusters. It is nil from when a cluster comes or goes until the next call of Sorted.
	sorted []*Cluster
	// twins has the clusters of each API server that is registered more than once.
	twins setsBy[types.UID]
}

// Get returns a stored cluster, or nil.
func (all *Clusters) Get(key api.Key) *Cluster {
	if c := all.byKey[key]; c != nil && c.Object != nil {
		return c
	}
	return nil
}

// Sorted returns the stored clusters, in the order of their keys.
func (all *Clusters) Sorted() []*Cluster {
	if all.sorted == nil {
		all.sorted = make([]*Cluster, 0, len(all.byKey))
		for _, c := range all.byKey {
			if c.Object != nil {
				all.sorted = append(all.sorted, c)
			}
		}
		slices.SortFunc(all.sorted, (*Cluster).Compare)
	}
	return all.sorted
}

func (all *Clusters) countTwin(c *Cluster, sign int) {
	if c.Plan != nil && c.Plan.Twinned {
		all.twins.add(c.Plan.Server, c, sign)
	}
}

// assessed updates Unprobed for a cluster, and drops the cluster if nothing is left of it.
func (all *Clusters) assessed(c *Cluster) {
	delete(all.Unprobed, c)
	if c.Object != nil && !c.Probed() {
		all.Unprobed.count(c, +1)
	}
	hasMessages := c.received.plan != nil || c.received.report != nil || len(c.outcomes.packed) > 0
	if c.Object == nil && !hasMessages {
		delete(all.byKey, c.Key)
	}
}

// First returns the first n of some stored clusters, in order. Where those are many, a walk through the fleet soon meets n.
func First[Value any](all *Clusters, n int, some map[*Cluster]Value) (found []*Cluster) {
	const worthSorting = 128
	if len(some) <= worthSorting {
		return slices.SortedFunc(maps.Keys(some), (*Cluster).Compare)[:min(n, len(some))]
	}
	for _, c := range all.Sorted() {
		if len(found) == n {
			break
		}
		if _, among := some[c]; among {
			found = append(found, c)
		}
	}
	return found
}

// Set is some clusters.
type Set map[*Cluster]struct{}

// count puts a cluster in or, with a negative sign, takes it out.
func (s Set) count(c *Cluster, sign int) {
	if sign > 0 {
		s[c] = struct{}{}
	} else {
		delete(s, c)
	}
}

// setsBy has no entry for an empty set.
type setsBy[Key comparable] map[Key]Set

func (s setsBy[Key]) add(key Key, c *Cluster, sign int) {
	if s[key] == nil {
		s[key] = Set{}
	}
	s[key].count(c, sign)
	if len(s[key]) == 0 {
		delete(s, key)
	}
}
