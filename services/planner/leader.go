package planner

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/decrypt"
	"github.com/tenderfleet/tender/services/planner/internal/history"
	"github.com/tenderfleet/tender/services/planner/internal/promoter"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

// leader is one period of leading. Any error ends it, and the next leader starts from what the store holds, so memory
// and store never differ for long. One goroutine owns it.
type leader struct {
	Config
	bus *bus.Bus

	core      *core.Core
	journal   *journal
	intake    *intake
	sources   *sources
	charts    *chartChecker
	syncs     *syncs
	revisions *revisions
	collector *collector
	rollCalls *rollCaller
	roster    roster
	outbox    outbox
	planTurns planTurns
	// decrypter has the stored keys, and masker, for reviewers' plans, none.
	decrypter, masker *decrypt.Decrypter

	// calls are run between events.
	calls chan func()
}

// lead always returns an error.
func lead(ctx context.Context, config Config, b *bus.Bus, fetcher *source.Fetcher) error {
	withdraw, err := b.Announce(service)
	if err != nil {
		return err
	}
	defer withdraw()
	group, ctx := errgroup.WithContext(ctx)
	l := &leader{
		Config: config, bus: b, journal: &journal{bus: b}, intake: &intake{bus: b, rates: rates{}},
		sources: newSources(config, b, fetcher, group), collector: newCollector(b), calls: make(chan func()),
		decrypter: decrypt.New(), masker: decrypt.ForReviewers(),
		rollCalls: newRollCaller(b, group), syncs: newSyncs(group),
	}
	l.charts = newChartChecker(l)
	group.Go(func() error {
		if err := l.load(ctx); err != nil {
			return err
		}
		events, news := make(chan store.Delivery, batchEvents), make(chan workerNews, 1024)
		answered, loaded := l.intake.stored.Event, l.journal.last
		l.intake.measures = newMeasures(ctx, b, answered)
		group.Go(func() error { return store.InboxOf(b).Follow(ctx, answered, events) })
		group.Go(func() error { return followWorkers(ctx, b, news) })
		group.Go(func() error { return l.collect(ctx) })
		group.Go(func() error { return l.charts.run(ctx) })
		group.Go(func() error { return yieldToRestore(ctx, b, loaded) })
		if err := l.answerQuestions(ctx); err != nil {
			return err
		}
		config.Ready()
		return l.serve(ctx, events, news)
	})
	return group.Wait()
}

func (l *leader) serve(ctx context.Context, events <-chan store.Delivery, news <-chan workerNews) (err error) {
	for err == nil {
		if l.syncs.due {
			err = l.follow(ctx)
			continue
		}
		rollCalls, nextRollCall := l.core.Sets.RollCalls(time.Now())
		l.rollCalls.start(ctx, rollCalls)
		nextStart := clock.Sooner(l.sources.start(ctx, time.Now()), nextRollCall)
		deadline := clock.Sooner(l.core.Fleet.NextDeadline(), l.core.Promotions.NextDeadline())
		deadline = clock.Sooner(deadline, l.core.Classifiers.NextDeadline())
		deadline = clock.Sooner(deadline, l.core.NextSessionEnd())
		var due <-chan time.Time
		if next := clock.Sooner(clock.Sooner(nextStart, deadline), l.intake.purgeAt); !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case event := <-events:
			err = l.takeEvents(ctx, event, events)
		case first := <-news:
			err = l.takeNews(ctx, first, news)
		case result := <-l.sources.results:
			err = l.takeFetch(ctx, result)
		case finished := <-l.syncs.readings:
			l.syncs.takeReading(finished)
		case result := <-l.rollCalls.results:
			err = l.takeRollCall(ctx, result)
		case call := <-l.calls:
			call()
			err = l.journal.failure
		case <-due:
			err = l.record(ctx, nil)
		}
		if err == nil {
			err = l.intake.purge(ctx, time.Now())
		}
	}
	return err
}

// takeNews takes in all the reports that wait, so that a fleet's first probes make few changes.
func (l *leader) takeNews(ctx context.Context, first workerNews, more <-chan workerNews) error {
	latest := map[api.Key]*wire.Report{}
	take := func(news workerNews) {
		if news.report != nil {
			latest[news.report.Cluster] = news.report
			// Facts can make a report so large that it is a blob, which the next report leaves behind.
			l.collector.mayHaveGarbage = l.collector.mayHaveGarbage || len(news.report.Facts) > 0
		} else {
			l.roster = news.roster
			l.core.Serve(l.roster.served())
		}
	}
	take(first)
	for range len(more) {
		take(<-more)
	}
	return l.record(ctx, latest)
}

// record stores and plans what follows from some reports, and from the time.
func (l *leader) record(ctx context.Context, reports map[api.Key]*wire.Report) error {
	if observed := l.core.Record(reports, time.Now()); observed != nil {
		if err := l.commit(ctx, observed); err != nil {
			return err
		}
	}
	return l.settle(ctx)
}

func (l *leader) takeFetch(ctx context.Context, result fetchResult) error {
	t := result.of
	var pin *wire.Source
	switch {
	case !l.sources.finish(result, time.Now()):
	case t.isRepository() && len(l.syncs.followers) > 0:
		// Its commit may need a FleetSync's verdict first.
		l.syncs.takeFetch(t)
		return nil
	default:
		pin = t.news(*t.latest, time.Now())
	}
	if pin == nil && len(l.journal.mark.Fetching) == 0 {
		return nil
	}
	if pin == nil {
		return l.settle(ctx) // The mark is to say that the fetch is over.
	}
	ctx = telemetry.Continue(ctx, result.asked)
	l.takePin(ctx, t, pin)
	return l.settle(ctx)
}

// takePin puts a fetch in force that comes with no change.
func (l *leader) takePin(ctx context.Context, t *tracked, pin *wire.Source) {
	l.core.Histories.Fetch(pin)
	l.outbox.derived = append(l.outbox.derived, l.setPin(ctx, t, pin))
}

// setPin has the profiles see a pin, and returns the message that stores it.
func (l *leader) setPin(ctx context.Context, t *tracked, pin *wire.Source) bus.Message {
	t.pin = pin
	l.sources.noteCharts()
	l.collector.named[pin.Blob] = true
	l.core.Fleet.Touch(resolve.SourceKey(pin.ID))
	return bus.Compose(ctx, l.bus, wire.SourceSubject(pin.ID), wire.TypeSource, pin)
}

// answerQuestions serves the questions that only the leader can answer, until ctx ends.
func (l *leader) answerQuestions(ctx context.Context) error {
	return errors.Join(
		serveShared(ctx, l, contract.AskPreview, l.preview),
		bus.Serve(ctx, l.bus, contract.AskPreview.Describe().SubjectFor("*"), newReviews(l).answer),
		serveShared(ctx, l, contract.AskRemovals, func(ctx context.Context, asker api.Tenant, query contract.RemovalsQuery) (contract.Removals, error) {
			return between(ctx, l, func() (contract.Removals, error) {
				return l.core.Fleet.Guard.Removals(contract.Approval{Scope: query.Scope, Tenant: asker}), nil
			})
		}),
		serveShared(ctx, l, contract.AskPromotionDiff, func(ctx context.Context, asker api.Tenant, query contract.PromotionDiffQuery) (contract.PromotionDiff, error) {
			return between(ctx, l, func() (contract.PromotionDiff, error) {
				return promoter.Diff(l.core.Catalog, asker, query)
			})
		}),
		bus.Serve(ctx, l.bus, contract.AskAudit.Subject(), l.searchAudit),
		bus.Serve(ctx, l.bus, wire.PushSubject, l.takePush),
		bus.Serve(ctx, l.bus, wire.TwinsSubject, func(ctx context.Context, query wire.TwinsQuery) ([]wire.Twin, error) {
			return between(ctx, l, func() ([]wire.Twin, error) { return l.core.Fleet.State.Twins(query.Cluster), nil })
		}),
		serveShared(ctx, l, contract.AskHistoryDiff, func(ctx context.Context, asker api.Tenant, query contract.HistoryDiffQuery) (contract.HistoryDiff, error) {
			past, err := between(ctx, l, func() (*history.Past, error) {
				return l.core.Histories.For(asker, query.Profile).PastOf(query.Profile), nil
			})
			if err != nil {
				return contract.HistoryDiff{}, err
			}
			return past.Diff(query, l.blobsIn(ctx))
		}),
		serveShared(ctx, l, contract.AskHistory, func(ctx context.Context, asker api.Tenant, query contract.HistoryQuery) (contract.Versions, error) {
			return between(ctx, l, func() (contract.Versions, error) {
				return l.core.Histories.For(asker, query.Profile).Versions(query, l.blobsIn(ctx))
			})
		}),
	)
}

// between has the leader's own goroutine call look between two events, when all that it has decided is stored.
func between[T any](ctx context.Context, l *leader, look func() (T, error)) (answer T, err error) {
	done := make(chan struct{})
	select {
	case l.calls <- func() {
		defer close(done)
		answer, err = look()
	}:
		<-done
		return answer, err
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}
