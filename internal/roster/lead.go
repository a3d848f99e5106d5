package roster

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/store"
)

// leaveTimeout bounds the last writes of a process that stops.
const leaveTimeout = 2 * time.Second

// Lead runs lead whenever this replica holds the named lease, until ctx ends or lead fails by itself. It calls standby
// while another holds the lease. The leader calls permit before each write outside NATS.
func Lead(ctx context.Context, b *bus.Bus, log *slog.Logger, name string, standby func(), lead func(ctx context.Context, permit func(context.Context) error) error) error {
	holder := rand.Text()
	var watch leaseWatch
	for {
		current, lapsed, err := watch.check(ctx, b, name)
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound):
			_ = store.EnsureStreams(ctx, b) // The next check shows whether it worked.
		case err != nil:
		case current.Holder != "" && current.Holder != holder && !lapsed:
			standby()
		default:
			lease, err := take(ctx, b, name, holder, watch.sequence)
			if err != nil {
				break // Another replica was quicker, or the store did not answer.
			}
			if err := leadWith(ctx, lease, lead); ctx.Err() == nil && !errors.Is(err, ErrLost) {
				return err
			}
			log.Debug("leads no more", "lease", name)
		}
		if err := clock.Sleep(ctx, 2*checkInterval); err != nil {
			return err
		}
	}
}

func leadWith(ctx context.Context, lease *Lease, lead func(context.Context, func(context.Context) error) error) error {
	group, leading := errgroup.WithContext(ctx)
	leading, stop := context.WithCancel(leading)
	group.Go(func() error { return lease.Keep(leading) })
	var result error
	group.Go(func() error {
		defer stop()
		result = lead(leading, lease.Permit)
		return nil
	})
	if err := group.Wait(); errors.Is(err, ErrLost) {
		return err
	}
	// Giving the lease up spares the next leader the wait.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	_, _ = lease.bus.Swap(ctx, leaseMessage(ctx, lease.bus, lease.name, "").Replacing(lease.sequence))
	return result
}
