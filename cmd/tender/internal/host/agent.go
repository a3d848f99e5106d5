package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/link"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/telemetry/export"
	"github.com/tenderfleet/tender/services/agent"
)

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

// Run serves until ctx ends, or the hub refuses the agent for good.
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
	err = a.serve(ctx, hub.Life())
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

// serve ends when the link's life does.
func (a *Agent) serve(ctx, life context.Context) error {
	group, running := errgroup.WithContext(ctx)
	var started atomic.Bool
	announcement := "agent is ready"
	if a.HTTP != "" {
		listener, err := net.Listen("tcp", a.HTTP)
		if err != nil {
			return fmt.Errorf("HTTP cannot listen on %s: %w", a.HTTP, err)
		}
		announcement += ": http://" + listener.Addr().String()
		routes := telemetry.ProbeRoutes(func(context.Context) error {
			if !started.Load() {
				return errors.New("starting")
			}
			return nil
		})
		group.Go(func() error { return telemetry.Serve(running, listener, routes) })
	}
	a.Ready = func() {
		started.Store(true)
		fmt.Fprintln(a.Stdout, announcement)
	}
	working, stop := context.WithCancelCause(running)
	defer stop(nil)
	defer context.AfterFunc(life, func() {
		if errors.As(context.Cause(life), new(agentkey.Refusal)) {
			stop(agent.ErrRevoked)
		}
		stop(nil)
	})()
	group.Go(func() error {
		err := agent.Run(working, a.Config)
		switch {
		case life.Err() != nil:
			return context.Cause(life)
		case err == nil:
			return errors.New("the agent has stopped")
		}
		return err
	})
	return group.Wait()
}
