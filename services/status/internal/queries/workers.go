package queries

import (
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Workers says how many clusters, and how much backlog, each worker and each shard has.
var Workers = Question[contract.WorkersQuery, workersPart, contract.Workers]{"workers", partOfWorkers, mergeWorkers}

type workersPart struct {
	// Roster comes from one fold only.
	Roster   []wire.Worker
	ByWorker loads[api.WorkerID]
	ByShard  loads[api.Shard]
}

type loads[Key comparable] map[Key]contract.Load

func (l loads[Key]) add(key Key, load contract.Load) {
	l[key] = contract.Load{Clusters: l[key].Clusters + load.Clusters, Backlog: l[key].Backlog + load.Backlog}
}

func partOfWorkers(f fold.View, _ contract.WorkersQuery) (workersPart, error) {
	part := workersPart{ByWorker: loads[api.WorkerID]{}, ByShard: loads[api.Shard]{}}
	for _, c := range f.Clusters.Sorted() {
		if c.Plan != nil {
			load := contract.Load{Clusters: 1, Backlog: c.Work.Get(fold.AwaitedUnits) - c.Work.Get(fold.DoneUnits)}
			part.ByWorker.add(f.Roster.WorkerOf(c.Key), load)
			part.ByShard.add(c.Plan.Shard, load)
		}
	}
	if f.First() {
		for _, w := range f.Roster.Workers {
			part.Roster = append(part.Roster, *w)
		}
	}
	return part, nil
}

func mergeWorkers(_ contract.WorkersQuery, _ basis, parts []workersPart) contract.Workers {
	all := parts[0]
	for _, part := range parts[1:] {
		all.Roster = append(all.Roster, part.Roster...)
		for id, load := range part.ByWorker {
			all.ByWorker.add(id, load)
		}
		for shard, load := range part.ByShard {
			all.ByShard.add(shard, load)
		}
	}
	answer, perShard := contract.Workers{Items: []contract.WorkerLoad{}, Shards: []contract.ShardLoad{}}, map[api.Shard]int{}
	for _, w := range all.Roster {
		answer.Items = append(answer.Items, contract.WorkerLoad{Name: w.ID, Shard: w.Shard, Joined: w.Joined, Draining: w.Draining, Load: all.ByWorker[w.ID]})
		all.ByShard.add(w.Shard, contract.Load{})
		perShard[w.Shard]++
	}
	for shard, load := range all.ByShard {
		answer.Shards = append(answer.Shards, contract.ShardLoad{Name: shard, Workers: perShard[shard], Load: load})
	}
	slices.SortFunc(answer.Items, func(a, b contract.WorkerLoad) int {
		return cmp.Or(cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(answer.Shards, func(a, b contract.ShardLoad) int { return cmp.Compare(a.Name, b.Name) })
	return answer
}
