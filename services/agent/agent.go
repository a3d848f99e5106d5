// Package agent serves one cluster from inside or beside it, with the engine that a worker runs. It gets its plans from
// a relay in a worker, and keeps all that it needs to work on while the hub is away.
package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/internal/agentlease"
	"github.com/tenderfleet/tender/internal/wire"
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
	// LeaseScope is needed only where two hubs have one name for the cluster, and each has an agent there.
	LeaseScope string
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

// agent is what lasts for as long as Run.
type agent struct {
	Config
	line      *line
	api       *apiServer
	candidate agentlease.Candidate
	spans     *spans
}

// Run serves until ctx ends. It then lets running work finish, and gives the cluster up for the next agent.
func Run(ctx context.Context, config Config) error {
	config.Log, config.Concurrency, config.Grace = cmp.Or(config.Log, slog.Default()), cmp.Or(config.Concurrency, 64), cmp.Or(config.Grace, 20*time.Second)
	config.ProbeInterval, config.RetryBase = cmp.Or(config.ProbeInterval, time.Minute), cmp.Or(config.RetryBase, time.Second)
	if files, onDisk := config.Store.(*Files); onDisk && config.Seat == "" {
		host, _ := os.Hostname()
		config.Seat = host + "/" + files.Place()
	}
	server, err := newAPIServer(config.Kubeconfig)
	if err != nil {
		return fmt.Errorf("use the kubeconfig: %w", err)
	}
	line, err := openLine(config.Conn)
	if err != nil {
		return err
	}
	defer line.close()
	a := &agent{
		Config: config, line: line, api: server,
		candidate: agentlease.Candidate{Leases: server.leases, Name: wire.AgentLease(config.Cluster, config.LeaseScope), Process: rand.Text(), Seat: config.Seat},
	}
	ctx, a.spans = recordSpans(ctx)
	defer a.spans.close()
	if config.Ready != nil {
		config.Ready()
	}

	for ctx.Err() == nil {
		if lease := a.acquire(ctx); lease != nil {
			if reason := a.serve(ctx, lease); reason != "" {
				a.awaitRecall(ctx, reason)
			}
		}
	}
	if !errors.Is(context.Cause(ctx), ErrRevoked) {
		return nil
	}
	// An agent that did not hold the Lease has forgotten nothing yet.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTime)
	defer cancel()
	return config.Store.Delete(ctx, planName)
}
