package fold

import (
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Roster is the live workers, and which of them has claimed each cluster.
type Roster struct {
	Workers map[api.WorkerID]*wire.Worker
	// PerShard counts the workers of each shard.
	PerShard map[api.Shard]int
	claims   map[api.Key]api.WorkerID
}

func (r *Roster) set(worker *wire.Worker) {
	if r.Workers[worker.ID] != nil {
		delete(r.Workers, worker.ID)
		r.PerShard[worker.Shard]--
	}
	if !worker.Gone {
		r.Workers[worker.ID] = worker
		r.PerShard[worker.Shard]++
	}
}

func (r *Roster) serves(shard api.Shard) bool { return r.PerShard[shard] > 0 }

// Claim takes in a cluster's claim.
func (r *Roster) Claim(claim *wire.Claim) {
	r.claims[claim.Cluster] = claim.Worker
	if claim.Worker == "" {
		delete(r.claims, claim.Cluster)
	}
}

// WorkerOf is empty if no live worker has claimed the cluster.
func (r *Roster) WorkerOf(cluster api.Key) api.WorkerID {
	if id := r.claims[cluster]; r.Workers[id] != nil {
		return id
	}
	return ""
}
