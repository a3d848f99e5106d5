// Package bridge imports the objects of a management cluster into Tender, and writes their status back.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/inbound"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
	"github.com/tenderfleet/tender/services/bridge/internal/outbound"
)

const serviceName = "bridge"

// Config is what the bridge needs.
type Config struct {
	Conn *nats.Conn
	Log  *slog.Logger
	// Ready is called once the bridge has started, before it leads and before Kubernetes answers.
	Ready func()
	Settings
}

// Settings are the operator's choices.
type Settings struct {
	// Kubeconfig is a file. Without one, the bridge must run in a pod.
	Kubeconfig string
	// ClusterSelector, if set, leaves the other clusters to a Sveltos that still runs.
	ClusterSelector string
	// OnboardAnnotation, if set, is one that a Cluster API Cluster must have.
	OnboardAnnotation string
	// Register makes the management cluster a target, with the bridge's own credentials.
	Register bool
	// Summaries has ClusterSummaries and ClusterConfigurations written.
	Summaries bool
	// Settle and SettleDeletions are how long edits and deletions must have paused before they are sent, so that
	// the two halves of a rename make one change.
	Settle, SettleDeletions time.Duration
}

// Run serves until ctx ends, and then returns nil.
func Run(ctx context.Context, config Config) error {
	err := run(ctx, config)
	if ctx.Err() == nil {
		return err
	}
	return nil
}

func run(ctx context.Context, config Config) (err error) {
	l := leader{Config: config, Stage: rehearsal.StageOf(ctx), scope: management.Scope{Onboard: config.OnboardAnnotation}}
	if l.scope.Selector, err = labels.Parse(config.ClusterSelector); err != nil {
		return fmt.Errorf("--cluster-selector %q is not a label selector: %w", config.ClusterSelector, err)
	}
	if l.kubernetes, err = management.LoadConfig(config.Kubeconfig); err != nil {
		return err
	}
	if l.bus, err = store.Open(ctx, config.Conn, serviceName); err != nil {
		return err
	}
	l.bus.Log = l.Log
	if l.tender, err = client.New(config.Conn); err != nil {
		return err
	}
	config.Ready()
	return roster.Lead(ctx, l.bus, config.Log, serviceName, func() {}, l.lead)
}

// leader is what a replica needs while it holds the lease.
type leader struct {
	Config
	rehearsal.Stage
	scope      management.Scope
	kubernetes *rest.Config
	bus        *bus.Bus
	tender     *client.Client
}

func (l leader) lead(ctx context.Context, permit func(context.Context) error) error {
	mayWrite := permit
	if l.ReadOnly {
		mayWrite = func(context.Context) error { return errors.New("the bridge is read-only") }
	}
	for {
		cluster, err := management.Connect(ctx, l.kubernetes, mayWrite, l.Log, func(err error) {
			if l.Observe != nil {
				l.Observe(rehearsal.Intake{Unread: []error{err}})
			}
		})
		if err != nil {
			return err
		}
		if err := l.serve(ctx, cluster, permit); !errors.Is(err, management.ErrReplaced) {
			return err
		}
		l.Log.Warn("another management cluster answers now; what it lacks is kept")
	}
}

// serve starts from nothing. What it knew before may be of another management cluster, or from before another replica led.
func (l leader) serve(ctx context.Context, cluster *management.Cluster, permit func(context.Context) error) error {
	l.Log.Info("watching the management cluster", "server", l.kubernetes.Host)
	imports, reports := make(wakeup, 1), make(wakeup, 1)
	store := inbound.NewFollower(func() {
		imports.signal()
		reports.signal()
	})
	view := management.NewView(cluster, l.Summaries, func(role api.BridgeRole) {
		reports.signal()
		if role == api.Imported {
			imports.signal()
		}
	})
	group, ctx := errgroup.WithContext(ctx)
	serving, stopServing := context.WithCancel(ctx)
	defer stopServing()
	if err := bus.Serve(serving, l.bus, wire.ArtifactSubject, artifacts{store, cluster}.download); err != nil {
		return err
	}
	if err := bus.Serve(serving, l.bus, wire.KubernetesEventSubject, outbound.Notifier{Cluster: cluster, View: view}.Notify); err != nil {
		return err
	}
	references := management.NewReferences(view, imports.signal)
	importer := &inbound.Importer{
		Log: l.Log, Tender: l.tender, Permit: permit, Store: store, Cluster: cluster, View: view, References: references,
		Scope: l.scope, Register: l.Register, ReadOnly: l.ReadOnly, Edit: l.Edit, Observe: l.Observe,
		Settle: l.Settle, SettleDeletions: l.SettleDeletions, Refused: reports.signal,
		PlannerAnswers: func(ctx context.Context) bool { return l.bus.Presence(ctx, "planner") == bus.Present },
	}
	reporter := &outbound.Reporter{
		Log: l.Log, Tender: l.tender, Store: store, Cluster: cluster, View: view,
		Scope: l.scope, Summaries: l.Summaries, ReadOnly: l.ReadOnly, Refusals: importer.Refusals,
	}
	group.Go(func() error { return store.Follow(ctx, l.bus, l.Log) })
	group.Go(func() error { return view.Run(ctx) })
	group.Go(func() error {
		defer references.Wait()
		return importer.Run(ctx, imports)
	})
	group.Go(func() error { return reporter.Run(ctx, reports) })
	group.Go(func() error { return reporter.Listen(ctx, reports.signal) })
	return group.Wait()
}

// wakeup wakes one loop. Signals that come while the loop is busy count as one.
type wakeup chan struct{}

func (a wakeup) signal() {
	select {
	case a <- struct{}{}:
	default:
	}
}
