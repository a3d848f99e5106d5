package planner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/chartversion"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

// DefaultChartCheckInterval is the usual Config.ChartCheckInterval.
const DefaultChartCheckInterval = time.Hour

const (
	repositoriesAtOnce = 4
	longestFailure     = 1000
	// roundPause lets the fetches of one change share a round.
	roundPause = 250 * time.Millisecond
)

// chartChecker asks repositories which versions they have of the charts in use, and stores the listings. It has a
// goroutine of its own, and touches no plan.
type chartChecker struct {
	leader   *leader
	listings map[wire.ChartID]*wire.ChartListing
	// looked is when each chart's last check began. Unlike its listing's times, it moves even if the cache has answered.
	looked map[wire.ChartID]time.Time
}

func newChartChecker(l *leader) *chartChecker {
	return &chartChecker{leader: l, listings: map[wire.ChartID]*wire.ChartListing{}, looked: map[wire.ChartID]time.Time{}}
}

func (c *chartChecker) keep(listing *wire.ChartListing) {
	c.listings[listing.Chart] = listing
	if listing.Gone {
		delete(c.listings, listing.Chart)
		delete(c.looked, listing.Chart)
	}
}

// restore takes a stored listing for one that was just looked at, since the cache that it came from is gone.
func (c *chartChecker) restore(listing *wire.ChartListing) {
	c.looked[listing.Chart] = time.Now()
	c.keep(listing)
}

// chartInUse is the way to ask for a chart's versions: that of the source which was last fetched with success.
type chartInUse struct {
	want resolve.Want
	// pin is nil until a first fetch of the chart has ended.
	pin *wire.Source
}

// fetched is zero if the last fetch has failed, or if there has been none.
func (u chartInUse) fetched() time.Time {
	if u.pin == nil || u.pin.Failure != "" {
		return time.Time{}
	}
	return u.pin.Time
}

// chartsInUse leaves out those whose name or repository viewers may not see.
func (s *sources) chartsInUse() map[wire.ChartID]chartInUse {
	charts := map[wire.ChartID]chartInUse{}
	for _, t := range s.tracked {
		if t.want == nil || t.want.Chart == (wire.ChartID{}) || t.want.Chart.Hidden() {
			continue
		}
		use, best := chartInUse{*t.want, t.pin}, charts[t.want.Chart]
		if best.pin == nil || use.fetched().After(best.fetched()) {
			charts[t.want.Chart] = use
		}
	}
	return charts
}

// run makes a round whenever a check is due or the charts in use have changed, until ctx ends.
func (c *chartChecker) run(ctx context.Context) error {
	if c.leader.ChartCheckInterval == 0 {
		return c.store(ctx, c.unused(nil))
	}
	for {
		next, err := c.round(ctx)
		if err == nil {
			err = clock.Sleep(ctx, roundPause)
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.leader.sources.chartsChanged:
		case <-time.After(time.Until(next)):
		}
	}
}

// round makes the checks that are due, and returns when the next one is.
func (c *chartChecker) round(ctx context.Context) (next time.Time, err error) {
	l, now := c.leader, time.Now()
	charts, err := between(ctx, l, func() (map[wire.ChartID]chartInUse, error) { return l.sources.chartsInUse(), nil })
	if err == nil {
		err = c.store(ctx, c.unused(charts))
	}
	if err != nil {
		return next, err
	}
	due := map[string][]chartInUse{}
	for id, use := range charts {
		if c.isDue(id, use, now) {
			due[id.Repository], c.looked[id] = append(due[id.Repository], use), now
		}
	}
	if err := c.checkAll(ctx, due); err != nil {
		return next, err
	}
	next = now.Add(l.ChartCheckInterval)
	for id, listing := range c.listings {
		if charts[id].pin != nil {
			next = clock.Sooner(next, listing.Asked.Add(l.ChartCheckInterval))
		}
	}
	return next, nil
}

func (c *chartChecker) isDue(id wire.ChartID, use chartInUse, now time.Time) bool {
	last := c.listings[id]
	switch {
	case use.pin == nil:
		return false // The fetch is loading the index that the check needs.
	case last == nil || !now.Before(last.Asked.Add(c.leader.ChartCheckInterval)):
		return true
	}
	// A fetch may have left a newer index in the cache. Or it shows that what kept a registry from answering is mended.
	return use.fetched().After(c.looked[id]) && (!id.InRegistry() || last.Failure != "")
}

// checkAll stores each repository's listings as they come, so that a silent repository hides no other's.
func (c *chartChecker) checkAll(ctx context.Context, byRepository map[string][]chartInUse) error {
	before := maps.Clone(c.listings)
	results := make(chan []*wire.ChartListing, len(byRepository))
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	slots := make(chan struct{}, repositoriesAtOnce)
	for _, charts := range byRepository {
		asking.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			results <- c.checkRepository(ctx, charts, before)
		})
	}
	for range byRepository {
		if err := c.store(ctx, <-results); err != nil {
			return err
		}
	}
	return nil
}

// checkRepository returns the listings that have changed. A repository that has missed one deadline is asked no further.
func (c *chartChecker) checkRepository(ctx context.Context, charts []chartInUse, before map[wire.ChartID]*wire.ChartListing) (changed []*wire.ChartListing) {
	var found source.Listing
	var err error
	for _, use := range charts {
		if !errors.Is(err, context.DeadlineExceeded) {
			found, err = c.list(ctx, use.want.Request)
		}
		last := cmp.Or(before[use.want.Chart], &wire.ChartListing{})
		next := &wire.ChartListing{Chart: use.want.Chart, Versions: chartversion.Highest(found.Versions), Listed: found.Time.UTC(), Asked: found.Time.UTC()}
		if err != nil {
			next.Versions, next.Listed, next.Asked, next.Failure = last.Versions, last.Listed, time.Now().UTC(), c.describe(err, use.want)
		}
		if !next.Asked.Equal(last.Asked) {
			changed = append(changed, next)
		}
	}
	return changed
}

func (c *chartChecker) list(ctx context.Context, request *source.Request) (source.Listing, error) {
	l := c.leader
	ctx, cancel := context.WithTimeout(ctx, l.FetchTimeout)
	defer cancel()
	return l.sources.fetcher.List(ctx, *request.Chart, request.Access, time.Now().UTC().Add(-l.ChartCheckInterval))
}

// describe words a failure for viewers.
func (c *chartChecker) describe(err error, want resolve.Want) string {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "the repository has not answered in time"
	case want.Confidential:
		return redact.Public(err)
	}
	return wording.Shorten(err.Error(), longestFailure)
}

// unused returns the end of each listing whose chart is not in use.
func (c *chartChecker) unused(charts map[wire.ChartID]chartInUse) (ended []*wire.ChartListing) {
	for id := range c.listings {
		if _, inUse := charts[id]; !inUse {
			ended = append(ended, &wire.ChartListing{Chart: id, Gone: true})
		}
	}
	return ended
}

func (c *chartChecker) store(ctx context.Context, listings []*wire.ChartListing) error {
	// A check that was cut short by the planner's own end is no failure of the repository's.
	if len(listings) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	l := c.leader
	messages := make([]bus.Message, len(listings))
	for i, listing := range listings {
		c.keep(listing)
		messages[i] = bus.Compose(ctx, l.bus, wire.ChartListingSubject(listing.Chart), wire.TypeChartListing, listing)
		if listing.Gone {
			messages[i] = messages[i].WithTTL()
		}
	}
	_, err := between(ctx, l, func() (struct{}, error) { return struct{}{}, l.journal.append(ctx, messages...) })
	return err
}

// noteCharts wakes the chart checker.
func (s *sources) noteCharts() {
	select {
	case s.chartsChanged <- struct{}{}:
	default:
	}
}
