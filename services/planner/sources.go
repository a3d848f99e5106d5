package planner

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

const (
	defaultInterval  = 5 * time.Minute
	shortestInterval = time.Second
)

// sources fetches each remote source once for the fleet, in the background, and pins it by digest.
type sources struct {
	*trees
	config  Config
	bus     *bus.Bus
	fetcher *source.Fetcher
	group   *errgroup.Group
	tracked map[api.Digest]*tracked
	results chan fetchResult
	// asking is the trace of the change that is being planned.
	asking trace.SpanContext
	// chartsChanged says that a chart has been fetched, or has come into use or fallen out of it.
	chartsChanged chan struct{}
}

type tracked struct {
	// want is nil for a pin from the store that nothing has asked for yet.
	want *resolve.Want
	// pin is what profiles see. It is the latest fetch, unless a FleetSync has not accepted that.
	pin, latest *wire.Source
	// commit is that of the latest fetch. That fetch began at began, and the first to bring the commit ended at arrived.
	commit         api.Commit
	began, arrived time.Time
	// mirror is set if a FleetSync follows the source, and files and their gaps once a fetch has brought them.
	mirror *source.Mirror
	files  []archive.File
	gaps   []string
	// due is zero if no fetch is to come.
	due      time.Time
	fetching bool
	// refreshed says that a change waits for the next fetch, and refreshing that a change waits for the fetch under way.
	refreshed, refreshing bool
	failures              int
	// storing is the content that a fetch is storing, and that no pin names yet.
	storing atomic.Pointer[api.Digest]
	// asked is the trace of the change that waits for the next fetch, if one does.
	asked trace.SpanContext
}

type fetchResult struct {
	of       *tracked
	pin      wire.Source
	artifact source.Artifact
	began    time.Time
	asked    trace.SpanContext
}

func (t *tracked) isRepository() bool {
	return t.want != nil && t.want.Request != nil && (t.want.Request.Git != nil || t.want.Request.OCI != nil)
}

// revision is the last that is known, or empty.
func (t *tracked) revision() string { return cmp.Or(t.latest, t.pin, &wire.Source{}).Revision }

// news returns a pin with its time, or nil if the source has that pin already.
func (t *tracked) news(pin wire.Source, now time.Time) *wire.Source {
	if t.pin != nil {
		pin.Time = t.pin.Time
		if *t.pin == pin {
			return nil
		}
	}
	pin.Time = now.UTC()
	return &pin
}

func newSources(config Config, b *bus.Bus, fetcher *source.Fetcher, group *errgroup.Group) *sources {
	return &sources{
		config: config, bus: b, fetcher: fetcher, group: group, tracked: map[api.Digest]*tracked{}, results: make(chan fetchResult),
		trees: newTrees(b.Blob), chartsChanged: make(chan struct{}, 1),
	}
}

func (s *sources) restore(pin *wire.Source) {
	delete(s.tracked, pin.ID)
	if !pin.Gone {
		s.tracked[pin.ID] = &tracked{pin: pin}
	}
}

// Want implements resolve.Pins.
func (s *sources) Want(want resolve.Want) *wire.Source {
	id := want.ID()
	t := s.tracked[id]
	if t == nil {
		t = &tracked{}
		s.tracked[id] = t
	}
	want.Interval = max(cmp.Or(want.Interval, defaultInterval), shortestInterval)
	switch old := t.want; {
	case old == nil && !isFinal(want, t.pin):
		t.due, t.asked = time.Now(), s.asking
	case old != nil && want.Owner == (api.Key{}) && old.Interval < want.Interval:
		want.Interval = old.Interval // Profiles share an address, and the shortest interval serves them all.
	case old != nil && want.Interval < old.Interval && floating(want):
		t.due = time.Now()
	}
	if want.Chart != cmp.Or(t.want, &resolve.Want{}).Chart {
		s.noteCharts()
	}
	t.want = &want
	return t.pin
}

// follow is Want for a FleetSync, which needs the files and keeps the source in use.
func (s *sources) follow(want resolve.Want) *tracked {
	s.Want(want)
	t := s.tracked[want.ID()]
	if t.mirror == nil {
		t.mirror, t.due = new(source.Mirror), time.Now()
	}
	return t
}

func floating(want resolve.Want) bool { return want.Request != nil && want.Request.Floating() }

// isFinal reports whether a stored pin, which may be nil, is all that a fetch could bring.
func isFinal(want resolve.Want, pin *wire.Source) bool {
	if pin == nil || pin.Failure != "" || floating(want) {
		return false
	}
	return want.Request == nil || !want.Request.Contradicts(pin.Revision)
}

// refresh fetches a repository at once when its document is touched, as annotating it does in Flux.
func (s *sources) refresh(touched []api.Key) {
	touched = slices.SortedFunc(slices.Values(touched), api.Key.Compare)
	for _, t := range s.tracked {
		if t.want == nil || t.want.Owner == (api.Key{}) {
			continue
		}
		if _, found := slices.BinarySearchFunc(touched, t.want.Owner, api.Key.Compare); found {
			t.due, t.refreshed = time.Now(), true
		}
	}
}

// awaited adds to some repositories those whose refresh has no result yet.
func (s *sources) awaited(owners []api.Key) []api.Key {
	for _, t := range s.tracked {
		if (t.refreshed || t.refreshing) && !t.want.Suspended {
			owners = append(owners, t.want.Owner)
		}
	}
	slices.SortFunc(owners, api.Key.Compare)
	return slices.Compact(owners)
}

// Last is a source's last fetch, or nil.
func (s *sources) Last(id api.Digest) *wire.Source {
	if t := s.tracked[id]; t != nil {
		return t.pin
	}
	return nil
}

// retry fetches at once the sources that have failed.
func (s *sources) retry() {
	for _, t := range s.tracked {
		if t.want != nil && t.failures > 0 {
			t.due, t.failures = time.Now(), 0
		}
	}
}

// sweep forgets the sources that nothing uses, and returns those that had a pin.
func (s *sources) sweep(inUse func(api.Digest) bool) (unpinned []api.Digest) {
	for id, t := range s.tracked {
		if t.mirror != nil || inUse(id) {
			continue
		}
		delete(s.tracked, id)
		s.noteCharts()
		if t.pin != nil {
			unpinned = append(unpinned, id)
		}
	}
	return unpinned
}

// start begins the fetches that are due, and returns when the next one is.
func (s *sources) start(ctx context.Context, now time.Time) (next time.Time) {
	for id, t := range s.tracked {
		switch {
		case t.fetching || t.due.IsZero() || t.want.Suspended:
		case t.due.After(now):
			next = clock.Sooner(next, t.due)
		default:
			t.fetching = true
			t.due = time.Time{}
			t.refreshing, t.refreshed = t.refreshed, false
			asked := t.asked
			t.asked = trace.SpanContext{}
			want, last := *t.want, *cmp.Or(t.latest, t.pin, &wire.Source{ID: id, Owner: t.want.Owner})
			followed := following{mirror: t.mirror, hasFiles: t.files != nil}
			s.group.Go(func() error {
				pin, artifact := s.fetch(telemetry.Continue(ctx, asked), s.storeFor(t), want, last, followed)
				if ctx.Err() == nil {
					select {
					case s.results <- fetchResult{t, pin, artifact, now, asked}:
					case <-ctx.Done():
					}
				}
				return nil
			})
		}
	}
	return next
}

// blobs lists the content that the sources have or are about to have.
func (s *sources) blobs() (blobs []api.Digest) {
	for _, t := range s.tracked {
		if t.pin != nil {
			blobs = append(blobs, t.pin.Blob)
		}
		if t.latest != nil {
			blobs = append(blobs, t.latest.Blob)
		}
		if storing := t.storing.Load(); storing != nil {
			blobs = append(blobs, *storing)
		}
		if t.want != nil && t.want.Pack != nil {
			blobs = append(blobs, t.want.Pack.Tree)
		}
	}
	return blobs
}

// finish takes in a fetch and schedules the next, unless the source is no longer in use. The caller puts it in force.
func (s *sources) finish(result fetchResult, now time.Time) (inUse bool) {
	t, pin := result.of, result.pin
	t.fetching, t.refreshing = false, false
	if s.tracked[pin.ID] != t {
		return false
	}
	if pin.Failure != "" {
		t.failures++
		t.due = clock.Sooner(t.due, now.Add(min(clock.Backoff(t.failures, s.config.RetryBase), t.want.Interval)))
	} else {
		t.failures = 0
		if floating(*t.want) {
			t.due = clock.Sooner(t.due, now.Add(t.want.Interval))
		}
	}
	if pin.Failure != "" && pin.Failure != cmp.Or(t.latest, t.pin, &wire.Source{}).Failure && !t.want.Confidential {
		s.config.Log.Warn("a source cannot be fetched", "error", pin.Failure)
	}
	t.latest, t.began = &pin, result.began
	if pin.Revision != t.commit.Revision {
		t.commit, t.arrived, t.files = api.Commit{Revision: pin.Revision}, now, nil
	}
	if fetched := result.artifact; fetched.Files != nil && t.mirror != nil {
		t.commit.Author, t.commit.Subject, t.files, t.gaps = fetched.Author, fetched.Subject, fetched.Files, fetched.Gaps
	}
	return true
}
