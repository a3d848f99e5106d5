package status

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/notify"
)

// flushInterval is how often the notifier looks for notices that are due, while any news waits.
const flushInterval = 250 * time.Millisecond

// notifier publishes notices while its replica leads. After any failure, a new notifier begins from what the store has.
type notifier struct {
	replica *replica
	outbox  *notify.Outbox
	// The replica's lock guards these two.
	batcher  *notify.Batcher
	refusals *notify.Refusals
}

// publishNotices runs a notifier whenever the replica leads.
func publishNotices(ctx context.Context, r *replica) error {
	return roster.Lead(ctx, r.bus, r.log, serviceName, func() {}, func(ctx context.Context, permit func(context.Context) error) error {
		return clock.Retry(ctx, r.log, "publish notices", func() error {
			if err := permit(ctx); err != nil {
				return err
			}
			return runNotifier(ctx, r)
		})
	})
}

func runNotifier(ctx context.Context, r *replica) error {
	outbox, record, err := notify.OpenOutbox(ctx, r.bus, r.log)
	if err != nil {
		return err
	}
	// A replica that lags behind the last leader would take the past for news.
	if err := r.catchUp(ctx); err != nil {
		return err
	}
	n := &notifier{replica: r, outbox: outbox, batcher: notify.NewBatcher(r.fleet, record.Clusters, record.Rolling), refusals: notify.NewRefusals(record.Verdicts)}
	r.update(func() {
		r.batcher = n.batcher
		r.fleet.QueueAll()
	})
	defer r.update(func() { r.batcher = nil })

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return r.bus.Follow(ctx, bus.Reader{Stream: bus.Verdicts, After: record.Verdicts, Handle: n.takeVerdict})
	})
	group.Go(func() error { return n.keepSending(ctx) })
	return group.Wait()
}

func (n *notifier) takeVerdict(m bus.Message) error {
	verdict, err := bus.Decode[contract.Verdict](m)
	if err != nil {
		n.replica.log.Warn("skipped a message that cannot be read", "error", err)
		return nil
	}
	n.replica.update(func() { n.refusals.Add(m.Sequence, *verdict, m.Get("traceparent"), time.Now()) })
	return nil
}

func (n *notifier) keepSending(ctx context.Context) error {
	r := n.replica
	var seen contract.Position
	for r.await(ctx, func() bool { return r.fleet.Position != seen || n.batcher.Waiting() || n.refusals.Waiting() }) {
		if err := clock.Sleep(ctx, flushInterval); err != nil {
			return err
		}
		var round notify.Round
		var verdicts uint64
		for done := false; !done; {
			r.assessed(ctx, func() {
				now := time.Now()
				round, done = n.batcher.Flush(pairsAtOnce, now)
				if done {
					round.Notices = append(round.Notices, n.refusals.Flush(now)...)
					seen, verdicts = r.fleet.Position, n.refusals.Handled()
				}
			})
			runtime.Gosched()
		}
		if err := n.outbox.Send(ctx, round, verdicts); err != nil {
			return err
		}
	}
	return ctx.Err()
}
