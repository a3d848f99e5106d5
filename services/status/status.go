// Package status answers questions about the fleet. Each replica folds its share of the partitions, and answers for the
// whole fleet by adding up the parts of all. One replica at a time publishes the notices, and one relays them to sinks
// and listens on users' NATS servers.
//
// This package has the goroutines and the locks. What they run is in the packages under internal.
package status

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

const serviceName = "status"

// DefaultAlertDelay is that of a Config with none.
const DefaultAlertDelay = fold.DefaultAlertDelay

// DefaultDashboard is where `tender up`, Compose and a forwarded port have the dashboard.
const DefaultDashboard = "http://127.0.0.1:8080"

// Config is what the status service needs. Only Conn is required.
type Config struct {
	Conn *nats.Conn
	Log  *slog.Logger
	// AlertDelay is how long an add-on must be down or up again, or a check unknown, before that is told.
	AlertDelay time.Duration
	// Ready, if set, is called once when the streams are read and queries are answered.
	Ready func()
	// Dashboard is the address that messages link to. The default is DefaultDashboard.
	Dashboard string
}

// Run serves until ctx ends, and then returns nil.
func Run(ctx context.Context, config Config) error {
	config.Log = cmp.Or(config.Log, slog.Default())
	// The share outlives ctx, while the other replicas take it over.
	alive, die := context.WithCancel(context.WithoutCancel(ctx))
	defer die()
	group, alive := errgroup.WithContext(alive)
	group.Go(func() error {
		running, stop := within(ctx, alive)
		defer stop()
		b, err := store.Open(running, config.Conn, serviceName)
		if err != nil {
			return err
		}
		b.Log = config.Log
		r := newReplica(alive, group, b, config.Log)
		r.alertDelay = cmp.Or(config.AlertDelay, DefaultAlertDelay)
		r.dashboard = cmp.Or(config.Dashboard, DefaultDashboard)
		if err := serveParts(alive, r); err != nil {
			return err
		}
		group.Go(r.run)
		err = serve(running, r, config.Ready)
		if ctx.Err() != nil {
			r.leave()
		}
		return err
	})
	err := group.Wait()
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// serve joins the queue group only once the replica can answer for the whole fleet.
func serve(ctx context.Context, r *replica, ready func()) error {
	if r.awaitTeam(ctx) == nil {
		return ctx.Err()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return publishNotices(ctx, r) })
	if !rehearsal.StageOf(ctx).ReadOnly {
		group.Go(func() error { return relay(ctx, r) })
		// The last worker to die leaves no other to notice.
		group.Go(func() error { return roster.Reap(ctx, r.bus, r.log) })
	}
	group.Go(func() error { return answer(ctx, r, ready) })
	return group.Wait()
}

func answer(ctx context.Context, r *replica, ready func()) error {
	observe(ctx, r)
	observeExpiries(ctx, r.bus)
	s := &server{replica: r, keyring: auth.NewKeyring(r.bus, "")}
	if err := s.subscribe(ctx); err != nil {
		return err
	}
	withdraw, err := r.bus.Announce(serviceName)
	if err != nil {
		return err
	}
	defer withdraw()
	if ready != nil {
		ready()
	}
	<-ctx.Done()
	return ctx.Err()
}
