// Package status answers questions about the fleet. Each replica folds the streams for itself. One replica at a time
// publishes the notices, and one relays them to webhooks and listens on users' NATS servers.
//
// This package has the goroutines and the lock. What they run is in the packages under internal.
package status

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/internal/store"
)

const serviceName = "status"

// Config is what the status service needs. Only Conn is required.
type Config struct {
	Conn *nats.Conn
	Log  *slog.Logger
	// Ready, if set, is called once when the streams are read and queries are answered.
	Ready func()
}

// Run serves until ctx ends, and then returns nil.
func Run(ctx context.Context, config Config) error {
	config.Log = cmp.Or(config.Log, slog.Default())
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error {
		b, err := store.Open(running, config.Conn, serviceName)
		if err != nil {
			return err
		}
		b.Log = config.Log
		r := newReplica(b, config.Log)
		group.Go(func() error { return r.follow(running, bus.Desired, &r.fleet.Position.Desired) })
		group.Go(func() error { return r.follow(running, bus.Outcomes, &r.fleet.Position.Outcomes) })
		group.Go(func() error { return r.keepAssessed(running) })
		if !r.await(running, r.isLoaded) {
			return running.Err()
		}
		group.Go(func() error { return publishNotices(running, r) })
		if !rehearsal.StageOf(ctx).ReadOnly {
			group.Go(func() error { return relay(running, r) })
			// The last worker to die leaves no other to notice.
			group.Go(func() error { return roster.Reap(running, b, config.Log) })
		}
		return serve(running, r, config.Ready)
	})
	err := group.Wait()
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// serve joins the queue group only once all that was read is assessed, so that a new replica delays no answer.
func serve(ctx context.Context, r *replica, ready func()) error {
	r.assessed(ctx, func() {})
	observe(ctx, r)
	s := &server{replica: r}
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
