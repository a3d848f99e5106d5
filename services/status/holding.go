package status

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/division"
	"github.com/tenderfleet/tender/services/status/internal/fold"
	"github.com/tenderfleet/tender/services/status/internal/notify"
)

// revisionBudget bounds only the cache. The fold itself keeps the revisions that are in use.
const revisionBudget = 16 << 20

// holding is the fold of one share of the fleet, with the goroutines that read the streams into it.
type holding struct {
	bus       *bus.Bus
	log       *slog.Logger
	revisions *blob.Cache[*wire.Revision]
	plans     store.Plans

	division division.Division
	// held ends when drop is called.
	held context.Context
	drop context.CancelFunc
	// ready says that the share is loaded and assessed. The replica's lock guards it.
	ready bool
	// hurry has a channel for the reader of each stream.
	hurry map[bus.Stream]chan struct{}

	// collecting lets one call at a time use the collector, and guards the ID of the notifier for which that was made.
	collecting sync.Mutex
	notifier   string

	mu    sync.Mutex
	fleet *fold.Fleet
	// seen has the fleet as each tenant sees it that has asked since the fold last changed.
	seen map[api.Tenant]*fold.Fleet
	// collector is nil until a notifier has asked for news.
	collector *notify.Collector
	// loaded counts the streams that were read to their end once.
	loaded int
	// moved is closed at the next update. It is nil while nobody waits.
	moved chan struct{}
}

func newHolding(ctx context.Context, b *bus.Bus, log *slog.Logger, d division.Division, share wire.PartitionSet) *holding {
	h := &holding{
		bus: b, log: log, plans: store.NewPlans(b), revisions: blob.NewCache(b, revisionBudget, wire.Decode[wire.Revision]), fleet: fold.NewPart(share),
		division: d, hurry: map[bus.Stream]chan struct{}{bus.Desired: make(chan struct{}, 1), bus.Outcomes: make(chan struct{}, 1)},
	}
	h.held, h.drop = context.WithCancel(ctx)
	return h
}

// run folds the streams until the share is dropped, and then returns nil. It calls ready once.
func (h *holding) run(ready func()) error {
	var desired, outcomes []string
	if share := h.fleet.Partitions; !h.fleet.Whole() {
		desired = append(share.PlansOfAllShards(), wire.AllChanges, wire.AllSources, wire.MarkSubject)
		outcomes = slices.Concat(share.Segments(), share.Reports(), share.Claims(), []string{wire.AllWorkers, wire.AllSinks, wire.ListenersSubject})
	}
	group, ctx := errgroup.WithContext(h.held)
	group.Go(func() error { return h.follow(ctx, bus.Desired, desired, &h.fleet.Position.Desired) })
	group.Go(func() error { return h.follow(ctx, bus.Outcomes, outcomes, &h.fleet.Position.Outcomes) })
	group.Go(func() error { return h.keepAssessed(ctx) })
	if h.awaitReaders(ctx, h.isLoaded) {
		h.assessed(ctx, func() {})
		ready()
	}
	if err := group.Wait(); h.held.Err() == nil {
		return err
	}
	return nil
}

// isLoaded reports whether both streams have been read to their end once.
func (h *holding) isLoaded() bool { return h.loaded == 2 }

// follow folds one stream, and keeps next at the sequence that it is to read next.
func (h *holding) follow(ctx context.Context, stream bus.Stream, subjects []string, next *uint64) error {
	last, err := h.bus.LastSequence(ctx, stream)
	if err != nil {
		return err
	}
	replaying := true
	// A message that was stored at the start may have been replaced by a later one, so loading ends only when none is pending.
	advance := func(passed, pending uint64) {
		*next = max(*next, passed+1)
		if replaying && passed >= last && pending == 0 {
			replaying = false
			h.loaded++
		}
	}
	return h.bus.Follow(ctx, bus.Reader{
		Stream: stream, Subjects: subjects, Hurry: h.hurry[stream],
		// The stream's last message may be another share's, or have expired.
		Passed: func(sequence uint64) { h.update(func() { advance(sequence, 0) }) },
		Handle: func(m bus.Message) error {
			apply, err := h.decode(ctx, m, replaying)
			h.update(func() {
				advance(m.Sequence, m.Pending)
				if apply != nil {
					err = apply()
				}
			})
			// Without a change, every later answer would be wrong. Any other message is replaced by the next of its kind.
			if err != nil && m.Type() != wire.TypeChange {
				h.log.Warn("skipped a message that cannot be read", "error", err)
				return nil
			}
			return err
		},
	})
}

func (h *holding) locked(look func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	look()
}

// seenBy returns the fleet as a tenant sees it, and the whole for the zero tenant. It needs the lock, and an assessed fold.
func (h *holding) seenBy(tenant api.Tenant) *fold.Fleet {
	if tenant.IsZero() {
		return h.fleet
	}
	if h.seen == nil {
		h.seen = map[api.Tenant]*fold.Fleet{}
	}
	if h.seen[tenant] == nil {
		h.seen[tenant] = h.fleet.Of(tenant)
	}
	return h.seen[tenant]
}

// update makes a change under the lock and wakes those who wait.
func (h *holding) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	h.seen = nil
	if h.moved != nil {
		close(h.moved)
		h.moved = nil
	}
}

// await reports whether the condition, which runs under the lock, came to hold before ctx ended.
func (h *holding) await(ctx context.Context, condition func() bool) bool {
	for {
		h.mu.Lock()
		if condition() {
			h.mu.Unlock()
			return true
		}
		if h.moved == nil {
			h.moved = make(chan struct{})
		}
		moved := h.moved
		h.mu.Unlock()
		select {
		case <-moved:
		case <-ctx.Done():
			return false
		}
	}
}

const (
	// pairsAtOnce is how many pairs are looked at in one hold of the lock: a few milliseconds' worth.
	pairsAtOnce = 1000
	// assessDelay lets the messages of one cluster, which mostly come together, share an assessment.
	assessDelay = 20 * time.Millisecond
)

// keepAssessed works ahead of the queries, so that they find little left to do.
func (h *holding) keepAssessed(ctx context.Context) error {
	for h.await(ctx, func() bool { return h.isLoaded() && h.fleet.Behind() }) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(assessDelay):
			h.assessed(ctx, func() {})
		}
	}
	return ctx.Err()
}

// assessed calls look, under the lock, at a moment when the totals cover every message that was folded.
func (h *holding) assessed(ctx context.Context, look func()) {
	fetch := h.fetcher(ctx)
	step := func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		updates := h.fleet.Assess(pairsAtOnce, fetch)
		if len(updates) > 0 {
			h.seen = nil
		}
		if h.collector != nil {
			h.collector.Observe(updates)
		}
		if h.fleet.Behind() {
			return false
		}
		look()
		return true
	}
	for !step() {
		runtime.Gosched()
	}
}

// fetcher asks for each revision once, and for none after the store has failed: the lock is held meanwhile.
func (h *holding) fetcher(ctx context.Context) fold.Fetch {
	lacking := map[api.Digest]bool{}
	storeFailed := false
	return func(digest api.Digest) *wire.Revision {
		if lacking[digest] || storeFailed {
			return nil
		}
		revision, err := h.revisions.Get(ctx, digest)
		if err != nil {
			lacking[digest] = true
			storeFailed = !errors.Is(err, bus.ErrNoBlob)
			h.log.Debug("cannot fetch a revision", "error", err)
			return nil
		}
		return revision
	}
}
