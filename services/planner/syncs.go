package planner

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

// syncs keeps the repositories of the FleetSyncs fetched, and their folders read. All that it remembers, a new leader
// works out again.
type syncs struct {
	group *errgroup.Group
	pool  *renderer.Pool
	// followers has one for each stored FleetSync.
	followers map[api.Key]*follower
	// readers also has those of the FleetSyncs that a commit is about to store.
	readers  map[api.Key]*folderReader
	readings chan finishedReading
	// stale says that the followers must be made again, and due that leader.follow has something to look at.
	stale, due bool
	// awaited has the repositories whose last fetch is not judged yet.
	awaited []api.Key
}

// follower is a FleetSync with its repository.
type follower struct {
	sync *api.FleetSync
	// source is nil if the repository cannot be asked for, and failure then says why.
	source  *tracked
	failure error
	// request has no credentials, and is known even if those are missing.
	request source.Request
}

func newSyncs(group *errgroup.Group) *syncs {
	return &syncs{
		group: group, pool: renderer.NewPool(renderer.DefaultLimits()), stale: true, due: true,
		readers: map[api.Key]*folderReader{}, readings: make(chan finishedReading),
	}
}

// track has the repositories of the FleetSyncs fetched, whether a profile reads them or not.
func (s *syncs) track(c *core.Core, sources *sources) {
	if !s.stale {
		return
	}
	s.stale, s.followers = false, map[api.Key]*follower{}
	for key, entry := range c.Catalog.All(api.KindFleetSync) {
		f := &follower{sync: entry.Object.(*api.FleetSync)}
		s.followers[key] = f
		want, err := c.Resolver.Followed(f.sync)
		f.failure = err
		if want.Request != nil {
			f.request = source.Request{Git: want.Request.Git, OCI: want.Request.OCI}
		}
		if err == nil {
			f.source = sources.follow(want)
		}
	}
	for _, t := range sources.tracked {
		if t.mirror != nil && !s.follows(t) {
			t.mirror, t.files = nil, nil
		}
	}
}

func (s *syncs) follows(t *tracked) bool {
	for _, f := range s.followers {
		if f.source == t {
			return true
		}
	}
	return false
}

// touch follows each change. It has a commit judged again if the change may alter the verdict.
func (s *syncs) touch(stored *catalog.Catalog, c *wire.Change, touched []api.Key) {
	if len(s.followers)+stored.Count(api.KindFleetSync) == 0 {
		return
	}
	kinds, bringsKey, regroups := map[api.Kind]bool{}, false, false
	for _, key := range touched {
		kinds[key.Kind] = true
		regroups = regroups || mayRegroup(stored, key)
		bringsKey = bringsKey || key.Kind == api.KindSecret && stored.Get(key) != nil && api.HoldsSOPSKeys(stored.Get(key).Object)
	}
	if kinds[api.KindFleetSync] || kinds[api.KindGitRepository] || kinds[api.KindOCIRepository] || kinds[api.KindSecret] {
		s.stale, s.due = true, true
	}
	// A cycle, or a name that a promotion needs, has more objects to it than its problem names.
	entangles := kinds[api.KindClusterProfile] || kinds[api.KindProfile] || kinds[api.KindClusterPromotion]
	isTouched := func(key api.Key) bool {
		_, found := slices.BinarySearchFunc(touched, key, api.Key.Compare)
		return found
	}
	for key, r := range s.readers {
		sync := catalog.Lookup[*api.FleetSync](stored, key)
		switch {
		case slices.Contains(c.Steering.RetrySyncs, key), bringsKey && r.hasProblems():
			r.forget()
		case sync != nil && sync.Status.Objects != stored.CountSynced(key):
		case r.refusal != nil && (entangles || regroups || slices.ContainsFunc(r.refusal.Objects, isTouched)):
		default:
			continue
		}
		r.judged, s.due = false, true
	}
}

// mayRegroup reports whether an object's change may alter which folders share a commit, and so end another's refusal.
func mayRegroup(stored *catalog.Catalog, key api.Key) bool {
	if key.Kind == api.KindFleetSync {
		sync := catalog.Lookup[*api.FleetSync](stored, key)
		return sync == nil || sync.Ready().Reason == api.ReasonFetching
	}
	return key.Kind == api.KindGitRepository || key.Kind == api.KindOCIRepository
}

// unjudged lists the repositories that a FleetSync's next verdict is still to come for.
func (s *syncs) unjudged() []api.Key {
	repositories := slices.Clone(s.awaited)
	for _, f := range s.followers {
		// New credentials make a new source, and leave the FleetSync's status as it was.
		isNew := f.source != nil && f.source.latest == nil && f.source.pin == nil && !f.source.want.Suspended
		if isNew || f.sync.Ready().Reason == api.ReasonFetching {
			repositories = append(repositories, f.sync.Source())
		}
	}
	return repositories
}

// follow judges the commits that are ready for it, and puts the fetches of repositories in force.
func (l *leader) follow(ctx context.Context) error {
	for l.syncs.due {
		if err := l.followOnce(ctx); err != nil {
			return err
		}
	}
	if len(l.outbox.changes)+len(l.outbox.derived)+len(l.journal.mark.Fetching) == 0 {
		return nil
	}
	return l.settle(ctx)
}

// followOnce ends early after a change of what the groups were made of.
func (l *leader) followOnce(ctx context.Context) error {
	s := l.syncs
	s.track(l.core, l.sources)
	s.sweepReaders()
	s.due, s.awaited = false, nil
	groups, free := s.groups(l.core.Catalog, l.sources)
	for _, t := range free {
		if pin := t.news(*t.latest, time.Now()); pin != nil {
			l.takePin(ctx, t, pin)
		}
	}
	for _, g := range groups {
		if err := l.followGroup(ctx, g); err != nil || s.stale {
			return err
		}
	}
	return nil
}
