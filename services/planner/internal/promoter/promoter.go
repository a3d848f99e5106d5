// Package promoter runs the ClusterPromotions. It follows each one's clusters and content, has package promotions
// decide, and makes a change of each step. It does no I/O, and all that it remembers it can work out again from the store.
package promoter

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// Promoter gives the steps one at a time, and each must be committed before the next is asked for. After a change or a
// fetch, take those of Revise and then plan. After planning, take those of Advance, and plan after each.
type Promoter struct {
	stored   *catalog.Catalog
	resolver *resolve.Resolver
	pins     LastFetch
	// fleet and attends are nil in a preview.
	fleet   *state.Fleet
	attends Attendance
	// watches are in the order of their names.
	watches []*watch
	// moved has the clusters whose plan or report has changed since the last Advance.
	moved map[api.Key]bool
}

// LastFetch gives the last fetch of a source, or nil.
type LastFetch func(api.Digest) *wire.Source

// Attendance reports whether all the workers of some shards are there now. A dead worker's reports stay as they were.
type Attendance func(shards map[api.Shard]bool) bool

// Step is a change that the planner makes by itself.
type Step struct {
	*wire.Change
	// Trace is that of the run, if the change starts or advances one.
	Trace string
}

// New takes up the stored promotions, and has the fleet tell it of each new plan and report.
func New(stored *catalog.Catalog, resolver *resolve.Resolver, pins LastFetch, fleet *state.Fleet, attends Attendance) *Promoter {
	p := &Promoter{stored: stored, resolver: resolver, pins: pins, fleet: fleet, attends: attends, moved: map[api.Key]bool{}}
	for key := range stored.All(api.KindClusterPromotion, api.KindPromotionRun) {
		p.watchOf(key.Name)
	}
	fleet.Moved = func(cluster api.Key) {
		if len(p.watches) > 0 {
			p.moved[cluster] = true
		}
	}
	return p
}

// watchOf makes a watch if the promotion has none.
func (p *Promoter) watchOf(name string) *watch {
	at, found := slices.BinarySearchFunc(p.watches, name, func(w *watch, name string) int { return strings.Compare(w.name, name) })
	if !found {
		p.watches = slices.Insert(p.watches, at, newWatch(p, name))
	}
	return p.watches[at]
}

// Touch follows each change, once the catalog and the resolver have taken it in.
func (p *Promoter) Touch(c *wire.Change, touched []api.Key) {
	for _, key := range touched {
		switch {
		case key.Kind == api.KindClusterPromotion:
			p.watchOf(key.Name).edited = true
		case key.Kind == api.KindPromotionRun && c.Author != "":
			p.watchOf(key.Name).unwritten = true
		case key.Kind == api.KindClusterProfile:
			for _, w := range p.watches {
				w.unwritten = w.unwritten || slices.Contains(w.obstacles, key)
			}
		case key.Kind == api.KindRoleRequest:
			for _, w := range p.watches {
				w.edited = w.edited || !w.owner().IsZero()
			}
		case key.Kind.IsCluster():
			for _, w := range p.watches {
				w.relabelled = append(w.relabelled, key)
			}
		}
	}
	for _, w := range p.watches {
		if c.Author != "" && (w.edited || w.survey.Stale()) {
			w.author, w.change = c.Author, c.Number
		}
	}
}

// Revise returns the next step that follows from the stored objects and the sources, or nil. A run that it starts has the given trace.
func (p *Promoter) Revise(now time.Time, trace func() string) *Step {
	for at := slices.IndexFunc(p.watches, (*watch).isDue); at >= 0; at = slices.IndexFunc(p.watches, (*watch).isDue) {
		w := p.watches[at]
		draft, step := change.New(p.stored, now), &Step{}
		if w.promotion() == nil {
			w.remove(draft)
			p.watches = slices.Delete(p.watches, at, at+1)
		} else {
			step.Trace = w.revise(draft, now, trace())
		}
		step.Change, _ = draft.Finish()
		if step.Change != nil {
			return step
		}
	}
	return p.pinFirstReads(now)
}

// Advance returns the next step that follows from the plans, the reports and the time, or nil.
func (p *Promoter) Advance(now time.Time) *Step {
	if step := p.pinFirstReads(now); step != nil {
		return step
	}
	p.recount()
	for _, w := range p.watches {
		if !w.mayAdvance(now) {
			continue
		}
		draft := change.New(p.stored, now)
		w.advance(draft, now)
		if c, _ := draft.Finish(); c != nil {
			return &Step{Change: c, Trace: w.run().Trace}
		}
	}
	return nil
}

// WatchAnew follows each coming or going of a worker, after which some clusters may have gone unseen for a while.
func (p *Promoter) WatchAnew() {
	for _, w := range p.watches {
		w.tally, w.unjudged, w.watchedSince = nil, true, time.Time{}
	}
}

func (p *Promoter) recount() {
	for _, w := range p.watches {
		if w.tally == nil {
			continue
		}
		for cluster := range p.moved {
			w.unjudged = w.tally.recount(cluster) || w.unjudged
		}
	}
	if len(p.moved) > 0 {
		p.moved = map[api.Key]bool{} // A cleared map would keep the size of the largest round, and be as slow to go through.
	}
}

// NextDeadline is when Advance is due with no other cause. It may be zero.
func (p *Promoter) NextDeadline() (next time.Time) {
	for _, w := range p.watches {
		next = clock.Sooner(next, w.due)
	}
	return next
}

// pinFirstReads returns the step that has revisions gain the content which was read for them for the first time, or nil.
func (p *Promoter) pinFirstReads(now time.Time) *Step {
	reads := p.resolver.TakeFirstReads()
	if reads == nil {
		return nil
	}
	draft := change.New(p.stored, now)
	for _, key := range state.Sorted(reads) {
		entry, pins := p.stored.Get(key), reads[key]
		if entry == nil {
			continue
		}
		maps.Copy(pins.Objects, entry.Pins.Objects)
		maps.Copy(pins.Sources, entry.Pins.Sources)
		revision := *entry.Object.(*api.PromotionRevision)
		draft.Put(&catalog.Entry{Object: &revision, Memory: wire.Memory{Pins: pins}})
		w := p.watchOf(revision.Spec.Promotion)
		w.write(draft, w.run(), now)
	}
	if c, _ := draft.Finish(); c != nil {
		return &Step{Change: c}
	}
	return nil
}
