package source

import (
	"context"
	"crypto/sha256"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tenderfleet/tender/internal/limits"
)

// maxIndexAge bounds how long the links of a cached index are trusted.
const maxIndexAge = 10 * time.Minute

// indexSnapshot is an index as its server gave it at one time. It never changes.
type indexSnapshot struct {
	index   index
	etag    string
	digest  [sha256.Size]byte
	checked time.Time
}

// indexCache holds the index of one repository, as one set of credentials sees it.
type indexCache struct {
	last atomic.Pointer[indexSnapshot]

	// loading guards the fields below it.
	loading *semaphore.Weighted
	failure error
	failed  time.Time
}

func (f *Fetcher) cachedIndex(key cacheKey) *indexCache {
	f.mu.Lock()
	defer f.mu.Unlock()
	if cached, ok := f.indexes.Get(key); ok {
		return cached.(*indexCache)
	}
	cache := &indexCache{loading: semaphore.NewWeighted(1)}
	f.indexes.Add(key, cache)
	return cache
}

// since returns an index that arrived after asked. Callers that wait for one load share its result, good or bad.
func (c *indexCache) since(ctx context.Context, asked time.Time, load func(last *indexSnapshot) (*indexSnapshot, error)) (index, error) {
	if err := c.loading.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.loading.Release(1)

	last := c.last.Load()
	if last != nil && last.checked.After(asked) {
		return last.index, nil
	}
	if c.failed.After(asked) {
		return nil, c.failure
	}
	next, err := load(last)
	if err != nil {
		// One caller's deadline says nothing about the next one's.
		if ctx.Err() == nil {
			c.failure, c.failed = err, time.Now()
		}
		return nil, err
	}
	next.checked = time.Now()
	c.last.Store(next)
	return next.index, nil
}

func (f *Fetcher) loadIndex(ctx context.Context, s *site, last *indexSnapshot) (*indexSnapshot, error) {
	var next indexSnapshot
	if last != nil {
		next = *last
	}
	got, err := s.get(ctx, s.home.JoinPath("index.yaml"), getOptions{etag: next.etag}, limits.IndexBytes)
	if err != nil {
		return nil, err
	}
	next.etag = got.etag
	digest := sha256.Sum256(got.body)
	if got.notModified || digest == next.digest {
		return &next, nil
	}
	if err := f.parsing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer f.parsing.Release(1)
	next.digest = digest
	next.index, err = parseIndex(got.body)
	return &next, err
}
