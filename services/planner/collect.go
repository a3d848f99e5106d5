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

// collection is the term's side of the collecting of blobs.
type collection struct {
	// named has the content that was to be stored since the last round began, whether it was there already or not.
	named map[api.Digest]bool
	// stirred says that something was stored since then, so that content may have fallen out of use.
	stirred bool
	// condemned is what may still be dropped, by this planner or an earlier one.
	condemned []api.Digest
}

// roots is what the term refers to, at one moment.
type roots struct {
	plans []*wire.Plan
	// blobs name nothing else, unlike revisions and formers.
	blobs, revisions, formers []api.Digest
}

// collect drops the blobs that two rounds in a row find unused, until ctx ends. So a worker that lags has a round's time.
func (t *term) collect(ctx context.Context) error {
	var last store.Inventory
	for {
		if err := clock.Sleep(ctx, t.CollectInterval); err != nil {
			return err
		}
		var err error
		if last, err = t.collectOnce(ctx, last); errors.Is(err, bus.ErrOvertaken) {
			return err
		} else if err != nil && ctx.Err() == nil {
			t.Log.Warn("unused content cannot be collected", "error", err)
		}
	}
}

// collectOnce returns what it has found unused and left for the next round.
func (t *term) collectOnce(ctx context.Context, last store.Inventory) (store.Inventory, error) {
	r, err := between(ctx, t, func() (*roots, error) {
		if !t.collection.stirred && len(last.Loose) == 0 {
			return nil, nil
		}
		maps.DeleteFunc(last.Loose, func(digest api.Digest, _ bool) bool { return t.collection.named[digest] })
		t.collection.named, t.collection.stirred = map[api.Digest]bool{}, false
		return t.roots(), nil
	})
	if r == nil {
		return store.Inventory{}, err
	}
	now, err := store.BlobsOf(t.bus).Inventory(ctx)
	if err == nil {
		err = t.spare(ctx, r, now.Loose)
	}
	if err != nil {
		return store.Inventory{}, err
	}
	doomed, err := between(ctx, t, func() ([]api.Digest, error) {
		return t.condemn(ctx, slices.DeleteFunc(slices.Collect(maps.Keys(last.Loose)), func(digest api.Digest) bool { return !now.Loose[digest] }))
	})
	for _, digest := range doomed {
		delete(now.Loose, digest)
		if err == nil {
			err = store.BlobsOf(t.bus).Drop(ctx, digest, last.Through)
		}
	}
	return now, err
}

func (t *term) roots() *roots {
	r := &roots{plans: t.fleet.Plans()}
	r.blobs, r.revisions = t.resolver.Remembered()
	r.blobs = append(r.blobs, t.sources.blobs()...)
	for _, entry := range t.stored.All(api.KindClusterProfile, api.KindProfile) {
		if entry.Rollback != nil {
			for _, kept := range entry.Rollback.Sources {
				r.blobs = append(r.blobs, kept.Blob)
			}
		}
	}
	t.books.Forget(time.Now().Add(-bus.TTL))
	for version := range t.books.All() {
		r.blobs, r.formers = append(r.blobs, version.Object), append(r.formers, version.Former)
	}
	return r
}

// spare takes out of loose all that the roots lead to.
func (t *term) spare(ctx context.Context, r *roots, loose map[api.Digest]bool) error {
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
		follow(ctx, t.bus, r.revisions, keep, (*wire.Revision).Blobs),
		follow(ctx, t.bus, r.formers, keep, (*wire.Former).Blobs),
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

// condemn runs on the term's goroutine. Dropping a blob cannot be made conditional on leading, so it is announced first.
func (t *term) condemn(ctx context.Context, unused []api.Digest) ([]api.Digest, error) {
	for _, digest := range t.sources.blobs() {
		t.collection.named[digest] = true
	}
	unused = slices.DeleteFunc(unused, func(digest api.Digest) bool { return t.collection.named[digest] })
	if len(unused) == 0 {
		return nil, nil
	}
	for _, digest := range unused {
		delete(t.blobs, digest)
	}
	// What an earlier planner has condemned stays on the list for one more round, in case that one wakes.
	condemned := wire.Garbage{Blobs: slices.Concat(unused, t.collection.condemned)}
	if err := t.append(ctx, bus.Compose(ctx, t.bus, wire.GarbageSubject, wire.TypeGarbage, condemned)); err != nil {
		t.failure = err
		return nil, err
	}
	t.collection.condemned = nil
	return unused, nil
}
