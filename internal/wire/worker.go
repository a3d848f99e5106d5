package wire

import (
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// WorkerID names one spell of a deployer's work. A process that loses its lease joins again under another.
type WorkerID string

// Worker is a deployer's entry in the roster.
type Worker struct {
	ID    WorkerID `json:"id"`
	Shard Shard    `json:"shard"`
	// Seat is shared only by workers that cannot run at the same time, so a newcomer need not wait the others out.
	Seat   string    `json:"seat"`
	Joined time.Time `json:"joined"`
	// Draining says that the worker takes no clusters and is handing its own over.
	Draining bool `json:"draining,omitempty"`
	// Gone says that the worker sends nothing to any cluster any more, and that its claims are void.
	Gone bool `json:"gone,omitempty"`
}

// Claim names the one worker that may write to a cluster.
type Claim struct {
	Cluster api.Key `json:"cluster"`
	// Worker is empty once the claim is released.
	Worker WorkerID `json:"worker,omitempty"`
	// Gone says that the cluster is forgotten, and has no record.
	Gone bool `json:"gone,omitempty"`
}

// Lease is the last sign of life of whoever holds a name.
type Lease struct {
	// Holder is empty once the lease is given up or revoked.
	Holder string `json:"holder,omitempty"`
}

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
	Name     WorkerID  `json:"name"`
	Shard    Shard     `json:"shard"`
	Joined   time.Time `json:"joined"`
	Draining bool      `json:"draining,omitempty"`
	Load
}

// ShardLoad is one shard that has a worker or a cluster.
type ShardLoad struct {
	Name    Shard `json:"name"`
	Workers int   `json:"workers"`
	Load
}

// Load counts clusters, and as Backlog their units that are not done.
type Load struct {
	Clusters int `json:"clusters"`
	Backlog  int `json:"backlog"`
}
