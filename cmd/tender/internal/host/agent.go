package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/link"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/telemetry/export"
	"github.com/tenderfleet/tender/services/agent"
)

// askAgain is how many ping intervals a revoked agent lets pass between two logins.
const askAgain = 20

// Agent is the process of `tender agent`. Run fills in the connection, the cluster and the stores.
type Agent struct {
	agent.Config

	Link link.Config
	// Kubeconfig is a file. Without one, the agent must run in a pod.
	Kubeconfig string
	// The state is in the Secrets of StateNamespace, or else in Home.
	StateNamespace, Home, StoreKey string
	// HTTP is host:port for probes and metrics, or empty.
	HTTP string
	// Stdout gets one line, when the agent has started.
	Stdout io.Writer
}

// Run serves until ctx ends, or the hub refuses the agent for good. With probes, an agent that is revoked stays and is not ready.
func (a Agent) Run(ctx context.Context) (err error) {
	if err := a.findCluster(); err != nil {
		return err
	}
	closeStore, err := a.openStore()
	if err != nil {
		return err
	}
	defer closeStore()
	ctx = telemetry.WithMetrics(ctx, false)
	exporter, err := export.Start(ctx, a.Version, a.Log)
	if err != nil {
		return err
	}
	defer exporter.Close()
	ctx = exporter.For(ctx, "agent", true)

	a.Link.Store, a.Link.Log = identityStore{a.Store}, a.Log
	hub, err := link.Open(ctx, a.Link)
	if err != nil {
		return err
	}
	defer hub.Close()
	a.Conn, a.Cluster = hub.Conn, hub.Cluster
	err = a.serve(ctx, hub)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (a *Agent) findCluster() (err error) {
	if a.Kubeconfig != "" {
		if a.Config.Kubeconfig, err = clientcmd.BuildConfigFromFlags("", a.Kubeconfig); err != nil {
			return fmt.Errorf("read --kubeconfig: %w", err)
		}
		return nil
	}
	// kubectl's current context is no default, since the next start might then deploy to another cluster.
	if a.Config.Kubeconfig, err = rest.InClusterConfig(); err != nil {
		return fmt.Errorf("outside a pod, name the cluster with --kubeconfig: %w", err)
	}
	if a.StateNamespace == "" {
		a.StateNamespace, _, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{}, &clientcmd.ConfigOverrides{}).Namespace()
	}
	return err
}

func (a *Agent) serve(ctx context.Context, hub *link.Link) error {
	group, running := errgroup.WithContext(ctx)
	var readiness atomic.Pointer[error]
	setReadiness := func(err error) { readiness.Store(&err) }
	setReadiness(errors.New("starting"))
	announcement := "agent is ready"
	if a.HTTP != "" {
		listener, err := net.Listen("tcp", a.HTTP)
		if err != nil {
			return fmt.Errorf("HTTP cannot listen on %s: %w", a.HTTP, err)
		}
		announcement += ": http://" + listener.Addr().String()
		routes := telemetry.ProbeRoutes(func(context.Context) error { return *readiness.Load() })
		group.Go(func() error { return telemetry.Serve(running, listener, routes) })
	}
	group.Go(func() error { returnMemory(running); return nil })
	a.Ready = func() {
		setReadiness(nil)
		fmt.Fprintln(a.Stdout, announcement)
	}
	group.Go(func() error {
		err := a.work(running, hub.Life())
		if refusal, _ := errors.AsType[agentkey.Refusal](err); !refusal.Revokes() || a.HTTP == "" {
			return err
		}
		hub.Close()
		// A pod that ended would be started again for ever, and take the cluster's Lease each time.
		setReadiness(err)
		a.Log.Error("the agent does no more work, and can be removed", "error", err)
		return a.awaitReturn(running)
	})
	return group.Wait()
}

// work ends when the link's life does, and always returns an error.
func (a *Agent) work(ctx, life context.Context) error {
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(life, func() {
		if errors.As(context.Cause(life), new(agentkey.Refusal)) {
			stop(agent.ErrRevoked)
		}
		stop(nil)
	})()
	err := agent.Run(working, a.Config)
	return cmp.Or(context.Cause(life), err, errors.New("the agent has stopped"))
}

// awaitReturn ends a revoked agent once the hub admits it again, as after a restore. Its next start then works.
func (a *Agent) awaitReturn(ctx context.Context) error {
	config := a.Link
	config.Token = "" // A newer pod may have stored a key for a newer token.
	for clock.Sleep(ctx, askAgain*cmp.Or(config.PingInterval, link.DefaultPingInterval)) == nil {
		if isAdmitted(ctx, config) {
			return errors.New("the hub admits the agent again, so it must start anew")
		}
	}
	return ctx.Err()
}

func isAdmitted(ctx context.Context, config link.Config) bool {
	hub, err := link.Open(ctx, config)
	if err != nil {
		return false
	}
	defer hub.Close()
	connected := hub.Conn.StatusChanged(nats.CONNECTED)
	if hub.Conn.IsConnected() {
		return true
	}
	select {
	case <-connected:
		return true
	case <-hub.Life().Done():
	case <-ctx.Done():
	}
	return false
}

// returnMemory gives the system back what work has left unused. An agent is mostly idle, and often on a small machine,
// while Go would keep twice the live heap.
func returnMemory(ctx context.Context) {
	for clock.Sleep(ctx, 30*time.Second) == nil {
		debug.FreeOSMemory()
	}
}
