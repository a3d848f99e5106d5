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
func Graph(f *fold.Fleet, query contract.GraphQuery) (contract.Graph, error) {
	graph := contract.Graph{Position: f.Position, Cluster: query.Cluster, Nodes: []contract.GraphNode{}}
	nodes, err := graphNodes(f, query.Cluster)
	if err != nil {
		return graph, err
	}
	seen := map[api.Key]bool{}
	var visit func([]api.Key)
	visit = func(keys []api.Key) {
		for _, key := range keys {
			if seen[key] {
				continue
			}
			seen[key] = true
			node, known := nodes[key]
			if !known {
				node = contract.GraphNode{ProfileOverview: profileOverview(f, key, new(fold.Tally))}
				node.Missing, node.Deleted = node.Deleted, false
			}
			node.DependsOn = slices.Compact(slices.SortedFunc(slices.Values(node.DependsOn), api.Key.Compare))
			visit(node.DependsOn)
			graph.Nodes = append(graph.Nodes, node)
		}
	}
	visit(slices.SortedFunc(maps.Keys(nodes), api.Key.Compare))
	return graph, nil
}

// graphNodes returns the profiles of a cluster or, with no cluster, of the fleet.
func graphNodes(f *fold.Fleet, cluster api.Key) (map[api.Key]contract.GraphNode, error) {
	nodes := map[api.Key]contract.GraphNode{}
	if cluster != (api.Key{}) {
		c, err := storedCluster(f, cluster)
		if err != nil {
			return nil, err
		}
		for _, cell := range c.Present() {
			nodes[cell.Job.Profile] = contract.GraphNode{ProfileOverview: cellOverview(f, cell), DependsOn: cell.Job.DependsOn}
		}
		return nodes, nil
	}
	for _, overview := range profileOverviews(f) {
		node := contract.GraphNode{ProfileOverview: overview}
		if overview.Deleted {
			// Only its tombstones remember what a deleted profile needed.
			positions := f.Totals.Profile(overview.Profile).Positions
			c := fold.First(&f.Clusters, 1, positions)[0]
			node.DependsOn = c.Cells[positions[c]].Job.DependsOn
		} else {
			node.DependsOn = catalog.NewProfile(f.Desired.Catalog.Get(overview.Profile)).Prerequisites
		}
		nodes[overview.Profile] = node
	}
	return nodes, nil
}
