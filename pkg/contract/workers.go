package contract

import (
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// AskWorkers is the question about workers.
var AskWorkers = Question[WorkersQuery, Workers]{"workers", api.RoleViewer, "The workers and shards, with their clusters and backlog"}

// WorkersQuery asks who serves the fleet.
type WorkersQuery struct{ Freshness }

// Workers answers a WorkersQuery, in the order of shards and names.
type Workers struct {
	Items  []WorkerLoad `json:"items"`
	Shards []ShardLoad  `json:"shards"`
}

// WorkerLoad is one live worker.
type WorkerLoad struct {
	Name     api.WorkerID `json:"name"`
	Shard    api.Shard    `json:"shard"`
	Joined   time.Time    `json:"joined"`
	Draining bool         `json:"draining,omitempty"`
	Load
}

// ShardLoad is one shard that has a worker or a cluster.
type ShardLoad struct {
	Name    api.Shard `json:"name"`
	Workers int       `json:"workers"`
	Load
}

// Load counts clusters. Backlog counts their units that are not done.
type Load struct {
	Clusters int `json:"clusters"`
	Backlog  int `json:"backlog"`
}
