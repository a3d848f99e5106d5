package queries

import (
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Workers says how many clusters, and how much backlog, each worker and each shard has.
func Workers(f *fold.Fleet, _ contract.WorkersQuery) (contract.Workers, error) {
	byWorker, byShard := map[api.WorkerID]contract.Load{}, map[api.Shard]contract.Load{}
	for _, c := range f.Clusters.Sorted() {
		if c.Plan == nil {
			continue
		}
		add := func(load contract.Load) contract.Load {
			return contract.Load{Clusters: load.Clusters + 1, Backlog: load.Backlog + c.Work.Get(fold.AwaitedUnits) - c.Work.Get(fold.DoneUnits)}
		}
		worker := f.Roster.WorkerOf(c.Key)
		byWorker[worker], byShard[c.Plan.Shard] = add(byWorker[worker]), add(byShard[c.Plan.Shard])
	}
	answer := contract.Workers{Items: []contract.WorkerLoad{}, Shards: []contract.ShardLoad{}}
	for id, w := range f.Roster.Workers {
		answer.Items = append(answer.Items, contract.WorkerLoad{Name: id, Shard: w.Shard, Joined: w.Joined, Draining: w.Draining, Load: byWorker[id]})
		if _, listed := byShard[w.Shard]; !listed {
			byShard[w.Shard] = contract.Load{}
		}
	}
	for shard, load := range byShard {
		answer.Shards = append(answer.Shards, contract.ShardLoad{Name: shard, Workers: f.Roster.PerShard[shard], Load: load})
	}
	slices.SortFunc(answer.Items, func(a, b contract.WorkerLoad) int {
		return cmp.Or(cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(answer.Shards, func(a, b contract.ShardLoad) int { return cmp.Compare(a.Name, b.Name) })
	return answer, nil
}
