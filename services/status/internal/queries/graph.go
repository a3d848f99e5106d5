package queries

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Graph gives the profiles' dependencies and states, in the fleet or on one cluster.
var Graph = Question[contract.GraphQuery, graphPart, contract.Graph]{"graph", partOfGraph, mergeGraph}

type graphPart struct {
	// Profiles are those of the cluster or, with no cluster, of the fleet. Needed are their prerequisites, with no counts.
	Profiles, Needed profileTotals
	Edges            map[api.Key]edges
	OfTenant         bool `json:",omitempty"`
}

type edges struct {
	DependsOn []api.Key
	// Cluster is set if the prerequisites are those of a job on it.
	Cluster api.Key `json:",omitzero"`
}

func partOfGraph(f fold.View, query contract.GraphQuery) (graphPart, error) {
	part := graphPart{Needed: profileTotals{}, Edges: map[api.Key]edges{}, OfTenant: !f.Tenant.IsZero()}
	switch {
	case query.Cluster == api.Key{}:
		part.Profiles = totalsOfFleet(f)
		for key, total := range part.Profiles {
			part.Edges[key] = edgesInFleet(f, key, total.Deleted)
		}
	case f.Partitions.Has(query.Cluster):
		c, err := storedCluster(f, query.Cluster)
		if err != nil {
			return part, err
		}
		part.Profiles = totalsOfCluster(f, c)
		for _, cell := range c.Present() {
			part.Edges[cell.Job.Profile] = edges{cell.Job.DependsOn, c.Key}
		}
	}
	for _, e := range part.Edges {
		for _, key := range e.DependsOn {
			part.Needed[key] = totalOf(f, key, new(fold.Tally))
		}
	}
	return part, nil
}

func edgesInFleet(f fold.View, profile api.Key, deleted bool) edges {
	if !deleted {
		return edges{DependsOn: catalog.NewProfile(f.Desired.Catalog.Get(profile)).Prerequisites}
	}
	// Only its tombstones remember what a deleted profile needed.
	positions := f.Totals.Profile(profile).Positions
	c := fold.First(&f.Clusters, 1, positions)[0]
	return edges{c.Cells[positions[c]].Job.DependsOn, c.Key}
}

func mergeGraph(query contract.GraphQuery, b basis, parts []graphPart) contract.Graph {
	all := graphPart{Profiles: profileTotals{}, Needed: profileTotals{}, Edges: map[api.Key]edges{}, OfTenant: parts[0].OfTenant}
	for _, part := range parts {
		all.Profiles.add(part.Profiles)
		all.Needed.add(part.Needed)
		for key, e := range part.Edges {
			if known, has := all.Edges[key]; !has || e.Cluster.Compare(known.Cluster) < 0 {
				all.Edges[key] = e
			}
		}
	}
	maps.DeleteFunc(all.Profiles, func(_ api.Key, total *profileTotal) bool { return total.gone() })

	graph := contract.Graph{Position: b.position, Cluster: query.Cluster, Nodes: []contract.GraphNode{}}
	seen := map[api.Key]bool{}
	var visit func([]api.Key)
	visit = func(keys []api.Key) {
		for _, key := range keys {
			if seen[key] {
				continue
			}
			seen[key] = true
			node := all.node(key)
			visit(node.DependsOn)
			graph.Nodes = append(graph.Nodes, node)
		}
	}
	visit(slices.SortedFunc(maps.Keys(all.Profiles), api.Key.Compare))
	return graph
}

func (p *graphPart) node(key api.Key) contract.GraphNode {
	if total := p.Profiles[key]; total != nil {
		return contract.GraphNode{ProfileOverview: total.overview(key), DependsOn: fold.SortedKeys(p.Edges[key].DependsOn)}
	}
	node := contract.GraphNode{ProfileOverview: p.Needed[key].overview(key)}
	node.Missing, node.Foreign, node.Deleted = node.Deleted && !p.OfTenant, node.Deleted && p.OfTenant, false
	return node
}
