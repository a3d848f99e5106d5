package fleet

import (
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Worker takes in an entry of the roster.
func (f *Fleet) Worker(worker *wire.Worker) {
	served := f.staff[worker.Shard] > 0
	if f.workers[worker.ID] != nil {
		delete(f.workers, worker.ID)
		f.staff[worker.Shard]--
	}
	if !worker.Gone {
		f.workers[worker.ID] = worker
		f.staff[worker.Shard]++
	}
	if served == (f.staff[worker.Shard] > 0) {
		return
	}
	for key, m := range f.clusters {
		if plan := m.heard.plan; plan != nil && plan.Shard == worker.Shard {
			f.touch(key).due.all = true
		}
	}
}

// Claim takes in a cluster's claim.
func (f *Fleet) Claim(claim *wire.Claim) {
	delete(f.claims, claim.Cluster)
	if claim.Worker != "" {
		f.claims[claim.Cluster] = claim.Worker
	}
}

// Workers says who serves how much.
func (f *Fleet) Workers() contract.Workers {
	byWorker, byShard := map[api.WorkerID]contract.Load{}, map[api.Shard]contract.Load{}
	for _, m := range f.members() {
		if m.plan == nil {
			continue
		}
		worker, backlog := f.worker(m), m.work.get(awaitedUnits)-m.work.get(doneUnits)
		add := func(load contract.Load) contract.Load {
			return contract.Load{Clusters: load.Clusters + 1, Backlog: load.Backlog + backlog}
		}
		byWorker[worker], byShard[m.plan.Shard] = add(byWorker[worker]), add(byShard[m.plan.Shard])
	}
	answer := contract.Workers{Items: []contract.WorkerLoad{}, Shards: []contract.ShardLoad{}}
	for id, w := range f.workers {
		answer.Items = append(answer.Items, contract.WorkerLoad{Name: id, Shard: w.Shard, Joined: w.Joined, Draining: w.Draining, Load: byWorker[id]})
		if _, listed := byShard[w.Shard]; !listed {
			byShard[w.Shard] = contract.Load{}
		}
	}
	for shard, load := range byShard {
		answer.Shards = append(answer.Shards, contract.ShardLoad{Name: shard, Workers: f.staff[shard], Load: load})
	}
	slices.SortFunc(answer.Items, func(a, b contract.WorkerLoad) int {
		return cmp.Or(cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(answer.Shards, func(a, b contract.ShardLoad) int { return cmp.Compare(a.Name, b.Name) })
	return answer
}
