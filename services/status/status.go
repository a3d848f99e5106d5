// Package status answers questions about the fleet. Each replica folds the streams for itself, and one
// publishes the notices.
package status

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/pkg/contract"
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
		group.Go(func() error { return r.follow(running, bus.Desired, &r.position.Desired) })
		group.Go(func() error { return r.follow(running, bus.Outcomes, &r.position.Outcomes) })
		group.Go(func() error { return r.keepAssessed(running) })
		if !r.await(running, func() bool { return r.loaded == 2 }) {
			return running.Err()
		}
		group.Go(func() error { return r.tell(running) })
		if !rehearsal.StageOf(ctx).ReadOnly {
			group.Go(func() error { return r.relay(running) })
			// The last worker to die leaves no other to notice.
			group.Go(func() error { return roster.Reap(running, b, config.Log) })
		}
		return r.serve(running, config.Ready)
	})
	err := group.Wait()
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// serve joins the queue group only once all that was read is assessed, so that a new replica delays no answer.
func (r *replica) serve(ctx context.Context, ready func()) error {
	r.assessed(ctx, func() {})
	r.observe(ctx)
	err := errors.Join(
		bus.Serve(ctx, r.bus, contract.AskList.Subject(), r.list), bus.Serve(ctx, r.bus, contract.AskProgress.Subject(), r.progress),
		bus.Serve(ctx, r.bus, contract.AskWorkers.Subject(), r.workers), bus.Serve(ctx, r.bus, contract.AskNames.Subject(), r.names),
		bus.Serve(ctx, r.bus, contract.AskSecrets.Subject(), r.listSecrets), r.serveReceipts(ctx),
		bus.Serve(ctx, r.bus, contract.AskOverview.Subject(), r.overview), bus.Serve(ctx, r.bus, contract.AskMatrix.Subject(), r.matrix),
		bus.Serve(ctx, r.bus, contract.AskGraph.Subject(), r.graph), bus.Serve(ctx, r.bus, contract.AskExplanation.Subject(), r.explanation),
		bus.Serve(ctx, r.bus, contract.AskNotices.Subject(), r.listNotices), bus.Serve(ctx, r.bus, contract.AskWithheld.Subject(), r.withheld),
	)
	if err != nil {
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
