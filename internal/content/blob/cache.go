// Package blob caches the content that plans name by digest.
package blob

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/tenderfleet/tender/pkg/api"
)

// Source fetches content by its digest.
type Source interface {
	Blob(ctx context.Context, digest api.Digest) ([]byte, error)
}

const fetchTimeout = 10 * time.Second

// Cache keeps blobs that were used lately, decoded, and fetches each once however many ask. Callers share the values
// and must not change them.
type Cache[T any] struct {
	source Source
	decode func([]byte) (T, error)
	budget int
	flight singleflight.Group

	// Two generations make a least-recently-used cache with no list: when the young one is full or aged, the old one goes.
	mu         sync.Mutex
	young, old map[api.Digest]cached[T]
	youngBytes int
	youngSince time.Time
}

// generationLife keeps content that edits have replaced from filling the budget.
const generationLife = 2 * time.Minute

type cached[T any] struct {
	value T
	size  int
}

// NewCache returns a cache for about budget bytes of blobs.
func NewCache[T any](source Source, budget int, decode func([]byte) (T, error)) *Cache[T] {
	return &Cache[T]{source: source, decode: decode, budget: budget, young: map[api.Digest]cached[T]{}}
}

// Get returns the value of a blob.
func (c *Cache[T]) Get(ctx context.Context, digest api.Digest) (T, error) {
	if value, ok := c.lookUp(digest); ok {
		return value, nil
	}
	value, err, _ := c.flight.Do(string(digest), func() (any, error) {
		// Others may be waiting for this fetch, so one caller's going away must not end it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
		defer cancel()
		data, err := c.source.Blob(ctx, digest)
		if err != nil {
			return nil, err
		}
		value, err := c.decode(data)
		if err != nil {
			return nil, fmt.Errorf("read content: %w", err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.keep(digest, cached[T]{value, len(data)})
		return value, nil
	})
	typed, _ := value.(T)
	return typed, err
}

func (c *Cache[T]) lookUp(digest api.Digest) (T, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, ok := c.young[digest]
	if !ok {
		entry, ok = c.old[digest]
		if ok {
			c.keep(digest, entry)
		}
	}
	return entry.value, ok
}

func (c *Cache[T]) keep(digest api.Digest, entry cached[T]) {
	if c.youngBytes+entry.size > c.budget/2 || time.Since(c.youngSince) > generationLife {
		c.old, c.young, c.youngBytes, c.youngSince = c.young, map[api.Digest]cached[T]{}, 0, time.Now()
	}
	c.young[digest] = entry
	c.youngBytes += entry.size
}
