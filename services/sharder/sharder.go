// Package sharder looks after the workers: it takes dead workers off the roster, and keeps a Deployment of workers for
// each shard key in use.
package sharder

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/sharder/internal/controller"
	"github.com/tenderfleet/tender/services/sharder/internal/shard"
)

const serviceName = "sharder"

// Config is what the sharder needs. Only Conn is required.
type Config struct {
	Conn *nats.Conn
	Log  *slog.Logger
	// Ready, if set, is called once when the sharder has begun. It waits neither for the lead nor for Kubernetes.
	Ready       func()
	Deployments Deployments
}

// Run serves until ctx ends, and then returns nil.
func Run(ctx context.Context, config Config) error {
	config.Log = cmp.Or(config.Log, slog.Default())
	err := run(ctx, config)
	if ctx.Err() == nil {
		return err
	}
	return nil
}

func run(ctx context.Context, config Config) (err error) {
	if err := config.Deployments.check(); err != nil {
		return err
	}
	l := leader{log: config.Log, patches: config.Deployments.Patches}
	if config.Deployments.Image != "" {
		if l.kubernetes, l.workers, err = config.Deployments.resolve(config.Conn.Opts); err != nil {
			return err
		}
		if l.workers.Secret == "" {
			config.Log.Warn("without --worker-secret, the shards' workers have credentials for NATS only if a patch gives them some")
		}
	} else if config.Deployments.Kubeconfig != "" {
		config.Log.Warn("without --image, the sharder keeps no Deployments and does not use --kubeconfig")
	}
	if l.bus, err = store.Open(ctx, config.Conn, serviceName); err != nil {
		return err
	}
	l.bus.Log = l.log
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return roster.Reap(running, l.bus, l.log) })
	// A replica that can keep no Deployments must not take the lead from a replica that can.
	if l.kubernetes != nil {
		group.Go(func() error { return roster.Lead(running, l.bus, l.log, serviceName, func() {}, l.lead) })
	}
	if config.Ready != nil {
		config.Ready()
	}
	return group.Wait()
}

// leader is what a replica needs while it holds the lease.
type leader struct {
	bus        *bus.Bus
	log        *slog.Logger
	kubernetes *rest.Config
	workers    shard.Workers
	patches    string
}

// lead starts from nothing each time the replica gets the lease, so that it never acts on what it knew before another replica led.
func (l leader) lead(ctx context.Context, permit func(context.Context) error) error {
	config := rest.CopyConfig(l.kubernetes)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fenced{next, permit} })
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("connect to Kubernetes: %w", err)
	}
	l.log.Info("keeping the shards' Deployments", "namespace", l.workers.Namespace, "nats", l.workers.NATS)
	c := controller.New(client, l.log, l.workers, l.patches)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.Run(ctx) })
	return clock.Retry(ctx, l.log, "read the changes", func() error { return l.count(ctx, c.SetSizes) })
}

// count follows the changes, and reports the sizes of the shards once it has read all that is stored.
func (l leader) count(ctx context.Context, report func(shard.Sizes)) error {
	var counter shard.Counter
	loaded := false
	update := func() {
		if loaded && !counter.Blank() {
			report(counter.Sizes())
		}
	}
	return l.bus.Follow(ctx, bus.Reader{
		Stream: bus.Desired, Subjects: []string{wire.AllChanges},
		Handle: func(m bus.Message) error {
			if err := bus.Handle(m, counter.Fold); err != nil {
				return err
			}
			update()
			return nil
		},
		Loaded: func(uint64) {
			loaded = true
			if counter.Blank() {
				l.log.Info("nothing is stored yet, so the Deployments stay as they are until the first change")
			}
			update()
		},
	})
}

// fenced sends a request only while the lease is fresh.
type fenced struct {
	next   http.RoundTripper
	permit func(context.Context) error
}

func (f fenced) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := f.permit(request.Context()); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	return f.next.RoundTrip(request)
}
