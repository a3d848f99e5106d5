package wire

import (
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// Worker is a deployer's entry in the roster.
type Worker struct {
	ID    api.WorkerID `json:"id"`
	Shard api.Shard    `json:"shard"`
	// Seat is shared only by workers that cannot run at the same time, so a new worker need not wait for the lease
	// of an earlier one with its seat to run out.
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
	Worker api.WorkerID `json:"worker,omitempty"`
	// Gone says that the cluster is forgotten, and has no record.
	Gone bool `json:"gone,omitempty"`
}

// Lease is the last sign of life of whoever holds a name.
type Lease struct {
	// Holder is empty once the lease is given up or revoked.
	Holder string `json:"holder,omitempty"`
}
