// Package agent serves one cluster from inside or beside it, with the engine that a worker runs. It gets its plans from
// a relay in a worker, and keeps all that it needs to work on while the hub is away.
package agent

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/pkg/api"
)

// Config is what an agent needs. Conn, Cluster, Kubeconfig and Store are required.
type Config struct {
	// Conn reconnects by itself, and need not be connected yet.
	Conn    *nats.Conn
	Cluster api.Key
	// Kubeconfig is the agent's own way to the cluster. It may name files and commands.
	Kubeconfig *rest.Config
	Store      Store
	Log        *slog.Logger
	// Version is the program's, for `tender get clusters`.
	Version string
	// Ready is called once, when the agent has started. It waits neither for the hub nor for an earlier agent to stop, so
	// that a rollout of the agent's own Deployment can finish.
	Ready func()
	// Seat, if set, promises that every earlier agent with the same seat is dead, so that its Lease is not waited out.
	// A pod's UID will do. With Files the default is made of the host's name and the folder.
	Seat string
	// Concurrency is how many units the agent works on at once, not counting those that wait. The default is 64.
	Concurrency int
	// Grace is how long running work may go on when the agent stops. The default is 20 seconds, within a pod's 30.
	Grace time.Duration
	// ProbeInterval and RetryBase are as for a worker. The defaults are a minute and a second.
	ProbeInterval, RetryBase time.Duration
}

// ErrRevoked is the cause with which to cancel Run's context once the hub has said that it does not know the agent.
// The agent then stops at once, and does no more work, even after a restart, until a relay gives it a plan.
var ErrRevoked = errors.New("the hub has revoked the agent")

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) error {
	return errors.New("the agent cannot serve a cluster yet")
}
