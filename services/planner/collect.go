package planner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// collector stores blobs, and drops those that nothing refers to any more.
type collector struct {
	bus *bus.Bus
	// stored has the blobs that need not be stored again.
	stored map[api.Digest]bool
	// named has the content that was to be stored since the last round began, whether it was there already or not.
	named map[api.Digest]bool
	// mayHaveGarbage says that something was written since then, so that content may have fallen out of use.
	mayHaveGarbage bool
	// garbage has the blobs that an earlier planner may still drop.
	garbage []api.Digest
}

func newCollector(b *bus.Bus) *collector {
	return &collector{bus: b, named: map[api.Digest]bool{}, mayHaveGarbage: true}
}

func (c *collector) load(ctx context.Context) (err error) {
	c.stored, err = store.BlobsOf(c.bus).Stored(ctx)
	for _, digest := range c.garbage {
		delete(c.stored, digest)
	}
	return err
}

func (c *collector) store(ctx context.Context, blobs map[api.Digest][]byte) error {
	var fresh [][]byte
	for digest, data := range blobs {
		c.named[digest] = true
		if !c.stored[digest] {
			c.stored[digest] = true
			fresh = append(fresh, data)
		}
	}
	return c.bus.PutBlobs(ctx, fresh...)
}

// roots is what the leader refers to, at one moment.
type roots struct {
	plans []*wire.Plan
	// blobs name nothing else, unlike revisions and formers.
	blobs, revisions, formers []api.Digest
}

// collect drops the blobs that two rounds in a row find unused, until ctx ends. So a worker that lags has a round's time.
func (l *leader) collect(ctx context.Context) error {
	var last store.Inventory
	for {
		err := clock.Sleep(ctx, l.CollectInterval)
		if err != nil {
			return err
		}
		last, err = l.collectOnce(ctx, last)
		if errors.Is(err, bus.ErrOvertaken) {
			return err
		}
		if err != nil && ctx.Err() == nil {
			l.Log.Warn("unused content cannot be collected", "error", err)
		}
	}
}

// collectOnce returns what it has found unused and left for the next round.
func (l *leader) collectOnce(ctx context.Context, last store.Inventory) (store.Inventory, error) {
	c := l.collector
	r, err := between(ctx, l, func() (*roots, error) {
		if !c.mayHaveGarbage && len(last.Loose) == 0 {
			return nil, nil
		}
		maps.DeleteFunc(last.Loose, func(digest api.Digest, _ bool) bool { return c.named[digest] })
		clear(c.named)
		c.mayHaveGarbage = false
		return l.roots(), nil
	})
	if r == nil {
		return store.Inventory{}, err
	}
	now, err := store.BlobsOf(l.bus).Inventory(ctx)
	if err == nil {
		err = r.strikeFrom(ctx, l.bus, now.Loose)
	}
	if err != nil {
		return store.Inventory{}, err
	}
	unusedTwice := slices.DeleteFunc(slices.Collect(maps.Keys(last.Loose)), func(digest api.Digest) bool { return !now.Loose[digest] })
	garbage, err := between(ctx, l, func() ([]api.Digest, error) { return l.announceGarbage(ctx, unusedTwice) })
	for _, digest := range garbage {
		delete(now.Loose, digest)
		if err == nil {
			err = store.BlobsOf(l.bus).Drop(ctx, digest, last.Through)
		}
	}
	return now, err
}

func (l *leader) roots() *roots {
	r := &roots{plans: slices.Collect(maps.Values(l.core.Fleet.State.Plans))}
	r.blobs, r.revisions = l.core.Resolver.Remembered()
	r.blobs = slices.Concat(r.blobs, l.sources.blobs(), l.journal.audit.Blobs())
	for _, entry := range l.core.Catalog.All(api.KindClusterProfile, api.KindProfile) {
		if entry.Rollback != nil {
			for _, kept := range entry.Rollback.Sources {
				r.blobs = append(r.blobs, kept.Blob, kept.Over)
			}
		}
	}
	for _, entry := range l.core.Catalog.All(api.KindPromotionRevision) {
		r.blobs = append(r.blobs, entry.Pins.Blobs()...)
	}
	l.core.Histories.Forget(time.Now().Add(-bus.TTL))
	for version := range l.core.Histories.All() {
		r.blobs = append(r.blobs, version.Object)
		r.formers = append(r.formers, version.Former)
	}
	return r
}

// strikeFrom takes out of loose all that the roots lead to.
func (r *roots) strikeFrom(ctx context.Context, b *bus.Bus, loose map[api.Digest]bool) error {
	keep := func(blobs ...api.Digest) {
		for _, digest := range blobs {
			delete(loose, digest)
		}
	}
	keep(r.blobs...)
	for _, plan := range r.plans {
		keep(plan.Blobs()...)
		r.revisions = append(r.revisions, plan.Revisions()...)
	}
	return errors.Join(
		follow(ctx, b, r.revisions, keep, (*wire.Revision).Blobs),
		follow(ctx, b, r.formers, keep, (*wire.Former).Blobs),
	)
}

// follow keeps some blobs, and those that they name.
func follow[T any](ctx context.Context, b *bus.Bus, digests []api.Digest, keep func(...api.Digest), named func(*T) []api.Digest) error {
	seen := map[api.Digest]bool{"": true}
	for _, digest := range digests {
		if seen[digest] {
			continue
		}
		seen[digest] = true
		data, err := b.Blob(ctx, digest)
		if err != nil {
			return err
		}
		value, err := wire.Decode[T](data)
		if err != nil {
			return err
		}
		keep(append(named(value), digest)...)
	}
	return nil
}

// announceGarbage runs on the leader's goroutine. Dropping a blob cannot be made conditional on leading, so it is announced first.
func (l *leader) announceGarbage(ctx context.Context, unused []api.Digest) ([]api.Digest, error) {
	for _, digest := range l.sources.blobs() {
		l.collector.named[digest] = true
	}
	unused = slices.DeleteFunc(unused, func(digest api.Digest) bool { return l.collector.named[digest] })
	if len(unused) == 0 {
		return nil, nil
	}
	for _, digest := range unused {
		delete(l.collector.stored, digest)
	}
	// What an earlier planner has announced stays on the list for one more round, in case that planner wakes up.
	garbage := wire.Garbage{Blobs: slices.Concat(unused, l.collector.garbage)}
	if err := l.journal.append(ctx, bus.Compose(ctx, l.bus, wire.GarbageSubject, wire.TypeGarbage, garbage)); err != nil {
		return nil, err
	}
	l.collector.garbage = nil
	return unused, nil
}
