package fleet

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Graph leaves the answer's position to the caller.
func (f *Fleet) Graph(query contract.GraphQuery) (contract.Graph, error) {
	graph := contract.Graph{Cluster: query.Cluster, Nodes: []contract.GraphNode{}}
	nodes := map[api.Key]contract.GraphNode{}
	if query.Cluster == (api.Key{}) {
		f.nodesOfFleet(nodes)
	} else {
		m, err := f.storedCluster(query.Cluster)
		if err != nil {
			return graph, err
		}
		for _, c := range m.present() {
			nodes[c.job.Profile] = contract.GraphNode{ProfileOverview: f.cellOverview(c), DependsOn: c.job.DependsOn}
		}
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
				node = contract.GraphNode{ProfileOverview: f.profileOverview(key, new(tally))}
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

func (f *Fleet) nodesOfFleet(nodes map[api.Key]contract.GraphNode) {
	for key := range f.keys([]api.Kind{api.KindClusterProfile, api.KindProfile}) {
		r := f.reachOrNone(key)
		node := contract.GraphNode{ProfileOverview: f.profileOverview(key, &r.tally)}
		if entry := f.catalog.Get(key); entry != nil {
			node.DependsOn = catalog.NewProfile(entry).Prerequisites
		} else if node.Clusters.Total == 0 {
			continue
		} else {
			// Only its tombstones remember what a deleted profile needed.
			m := first(f, 1, r.positions)[0]
			node.DependsOn = m.cells[r.positions[m]].job.DependsOn
		}
		nodes[key] = node
	}
}
