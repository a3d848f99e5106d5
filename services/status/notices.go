package status

import (
	"context"
	"crypto/rand"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
	"github.com/tenderfleet/tender/services/status/internal/notify"
)

// flushInterval is how often the notifier looks for notices that are due, while any news waits.
const flushInterval = 250 * time.Millisecond

// notifier publishes the notices of one team while its replica leads. After any failure, a new notifier begins from what
// the store has, and so does each share's collector.
type notifier struct {
	replica *replica
	team    *team
	id      string
	outbox  *notify.Outbox
	batcher *notify.Batcher
	told    notify.Told
	syncs   notify.ToldSyncs

	mu       sync.Mutex
	refusals *notify.Refusals
	// wake ends the wait for news.
	wake context.CancelFunc
}

// publishNotices runs a notifier whenever the replica leads.
func publishNotices(ctx context.Context, r *replica) error {
	return roster.Lead(ctx, r.bus, r.log, serviceName, func() {}, func(ctx context.Context, permit func(context.Context) error) error {
		return clock.Retry(ctx, r.log, "publish notices", func() error {
			return withTeam(ctx, r, func(t *team) error {
				if err := permit(ctx); err != nil {
					return err
				}
				return runNotifier(ctx, r, t)
			})
		})
	})
}

func runNotifier(ctx context.Context, r *replica, t *team) error {
	outbox, record, err := notify.OpenOutbox(ctx, r.bus, r.log)
	if err != nil {
		return err
	}
	n := &notifier{
		replica: r, team: t, id: rand.Text(), outbox: outbox, wake: func() {},
		batcher: notify.NewBatcher(record.Rolling), refusals: notify.NewRefusals(record.Verdicts), told: record.Promotions, syncs: record.FleetSyncs,
	}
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
	n.mu.Lock()
	defer n.mu.Unlock()
	n.refusals.Add(m.Sequence, *verdict, m.Get("traceparent"), time.Now())
	if n.refusals.Waiting() {
		n.wake()
	}
	return nil
}

func (n *notifier) keepSending(ctx context.Context) error {
	for n.team.ctx.Err() == nil {
		round, seen, err := n.nextRound(ctx)
		if err != nil {
			return err
		}
		n.mu.Lock()
		round.Notices = append(round.Notices, n.refusals.Flush(time.Now())...)
		verdicts := n.refusals.Handled()
		n.mu.Unlock()
		if err := n.outbox.Send(ctx, round, verdicts); err != nil {
			return err
		}
		n.awaitNews(ctx, seen)
		if err := clock.Sleep(ctx, flushInterval); err != nil {
			return err
		}
	}
	return bus.ErrBehind
}

// awaitNews returns at once if any news waits for its notice.
func (n *notifier) awaitNews(ctx context.Context, seen contract.Position) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	n.mu.Lock()
	n.wake = cancel
	waiting := n.batcher.Waiting() || n.refusals.Waiting()
	n.mu.Unlock()
	if !waiting {
		awaitMove(ctx, n.replica, n.team, seen, n.batcher.Next(time.Now().Add(callLimit/4)))
	}
}

// nextRound also returns the position up to which all news is in the round, or waits.
func (n *notifier) nextRound(ctx context.Context) (round notify.Round, seen contract.Position, err error) {
	surveys, err := survey.onAll(ctx, n.replica, n.team, newsRequest{Notifier: n.id, Profiles: n.batcher.Profiles(), Told: n.told, Syncs: n.syncs})
	if err != nil {
		return round, seen, err
	}
	seen = surveys[0].Position
	for i := range surveys {
		seen = fold.Earlier(seen, surveys[i].Position)
	}
	due := n.batcher.Due(surveys, time.Now())
	var drafts []notify.Draft
	if !due.None() {
		due.ID = rand.Text()
		if drafts, err = draft.onAll(ctx, n.replica, n.team, newsRequest{Notifier: n.id, Due: due}); err != nil {
			return round, seen, err
		}
	}
	round = n.batcher.Round(due, drafts, time.Now())
	milestones, told := n.told.Tell(surveys, time.Now())
	round.Notices, round.Promotions, n.told = append(round.Notices, milestones...), told, told
	for i := range surveys {
		if news := surveys[i].Syncs; news != nil {
			round.Notices, n.syncs = append(round.Notices, news.Notices...), news.Told
		}
	}
	round.FleetSyncs = n.syncs
	return round, seen, nil
}

type newsRequest struct {
	Notifier string
	Profiles []api.Key
	Told     notify.Told
	Syncs    notify.ToldSyncs
	Due      notify.Due
}

var survey = call[newsRequest, notify.Survey]{"survey", func(ctx context.Context, h *holding, asked newsRequest) (found notify.Survey, err error) {
	err = h.collect(ctx, asked.Notifier, func() bool {
		h.collector.Tick(time.Now())
		found = h.collector.Survey(asked.Profiles)
		found.Untold, found.Syncs = asked.Told.Untold(h.fleet), asked.Syncs.News(h.fleet, time.Now())
		return true
	})
	return found, err
}}

var draft = call[newsRequest, notify.Draft]{"draft", func(ctx context.Context, h *holding, asked newsRequest) (made notify.Draft, err error) {
	// A share that lags behind the others would call a profile completed before it has seen the profile's new plans.
	if !h.fleet.Whole() {
		if err := h.catchUp(ctx); err != nil {
			return made, err
		}
	}
	err = h.collect(ctx, asked.Notifier, func() (done bool) {
		made, done = h.collector.Draft(asked.Due, pairsAtOnce)
		return done
	})
	return made, err
}}

// collect calls step, on an assessed fold, until it is done. For a notifier other than the last, it first makes the
// collector anew from the store: the drafts of that one may never have been sent.
func (h *holding) collect(ctx context.Context, notifier string, step func() (done bool)) error {
	h.collecting.Lock()
	defer h.collecting.Unlock()
	if h.notifier != notifier {
		notified, err := notify.LoadNotified(ctx, h.bus, h.log, h.fleet.Partitions)
		if err == nil {
			// A share that lags behind the record would take the past for news.
			err = h.catchUp(ctx)
		}
		if ctx.Err() != nil {
			return bus.ErrBehind
		}
		if err != nil {
			return err
		}
		h.notifier = notifier
		h.update(func() {
			h.collector = notify.NewCollector(h.fleet, notified)
			h.fleet.QueueAll()
		})
	}
	for done := false; !done; runtime.Gosched() {
		h.assessed(ctx, func() { done = step() })
	}
	return nil
}
