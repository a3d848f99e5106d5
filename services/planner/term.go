package planner

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/history"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

// term is one spell of leading. Any error ends it, and the next starts from what the store holds, so memory and
// store never part for long. One goroutine owns it.
type term struct {
	Config
	bus *bus.Bus

	// last is the sequence number of the stream's last message. Every write is conditional on it.
	last   uint64
	mark   wire.Mark
	needs  wire.Needs
	outbox outbox

	intake   wire.Intake
	answered answered
	rates    rates
	measures *measures
	// purgeAt is when the events that are answered go, or zero.
	purgeAt time.Time

	// logged is the size of the changes since the last snapshot, and snapshot that one's size.
	logged, snapshot int

	stored    catalog.Catalog
	blobs     map[api.Digest]bool
	sources   *sources
	resolver  *resolve.Resolver
	revisions *revisions
	fleet     *plan.Fleet
	books     *history.Books

	collection collection
	// failure, if an errand has set it, ends the term.
	failure error
	// errands are run between events.
	errands chan func()
}

// lead always returns an error.
func lead(ctx context.Context, config Config, b *bus.Bus, fetcher *source.Fetcher) error {
	withdraw, err := b.Announce(service)
	if err != nil {
		return err
	}
	defer withdraw()
	group, ctx := errgroup.WithContext(ctx)
	t := &term{Config: config, bus: b, rates: rates{}, collection: collection{named: map[api.Digest]bool{}, stirred: true}, errands: make(chan func()), sources: newSources(config, b, fetcher, group)}
	group.Go(func() error {
		if err := t.load(ctx); err != nil {
			return err
		}
		events, reports := make(chan store.Delivery, batchEvents), make(chan hearsay, 1024)
		answered, loaded := t.intake.Event, t.last
		t.measures = newMeasures(ctx, b, answered)
		group.Go(func() error { return store.InboxOf(b).Follow(ctx, answered, events) })
		group.Go(func() error { return listen(ctx, b, reports) })
		group.Go(func() error { return t.collect(ctx) })
		group.Go(func() error { return yieldToRestore(ctx, b, loaded) })
		if err := t.answerQuestions(ctx); err != nil {
			return err
		}
		config.Ready()
		return t.serve(ctx, events, reports)
	})
	return group.Wait()
}

func (t *term) serve(ctx context.Context, events <-chan store.Delivery, reports chan hearsay) (err error) {
	for err == nil {
		var due <-chan time.Time
		if next := clock.Sooner(clock.Sooner(t.sources.start(ctx, time.Now()), t.fleet.NextEdge()), t.purgeAt); !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case event := <-events:
			err = t.take(ctx, event, events)
		case report := <-reports:
			err = t.hear(ctx, report, reports)
		case result := <-t.sources.results:
			err = t.pin(ctx, result)
		case errand := <-t.errands:
			errand()
			err = t.failure
		case <-due:
			err = t.settle(ctx)
		}
		if err == nil {
			err = t.purge(ctx, time.Now())
		}
	}
	return err
}

// hear takes in all the reports that wait, so that a fleet's first probes make few changes.
func (t *term) hear(ctx context.Context, first hearsay, more chan hearsay) error {
	latest := map[api.Key]*wire.Report{}
	take := func(news hearsay) {
		if news.report != nil {
			latest[news.report.Cluster] = news.report
		} else {
			t.fleet.Serve(news.served)
		}
	}
	take(first)
	for range len(more) {
		take(<-more)
	}
	draft := change.New(&t.stored, time.Now())
	for _, report := range latest {
		t.fleet.Hear(report)
		draft.Observe(report)
	}
	if observed, _ := draft.Finish(); observed != nil {
		if err := t.commit(ctx, observed); err != nil {
			return err
		}
	}
	return t.settle(ctx)
}

func (t *term) pin(ctx context.Context, result fetchResult) error {
	pin := t.sources.finish(result, time.Now())
	if pin == nil && len(t.mark.Fetching) == 0 {
		return nil
	}
	if pin == nil {
		return t.settle(ctx) // The mark is to say that the fetch is over.
	}
	ctx = telemetry.Continue(ctx, result.asked)
	t.books.Fetch(pin)
	result.of.pin, t.collection.named[pin.Blob] = pin, true
	t.outbox.derived = append(t.outbox.derived, bus.Compose(ctx, t.bus, wire.SourceSubject(pin.ID), wire.TypeSource, pin))
	t.fleet.Touch(resolve.SourceKey(pin.ID))
	return t.settle(ctx)
}
