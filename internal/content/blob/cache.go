// Package blob caches the content that plans name by digest.
package blob

import (
	"context"
	"fmt"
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
	flight singleflight.Group
	values *Memo[api.Digest, T]
}

// NewCache returns a cache for about budget bytes of blobs.
func NewCache[T any](source Source, budget int, decode func([]byte) (T, error)) *Cache[T] {
	return &Cache[T]{source: source, decode: decode, values: NewMemo[api.Digest, T](budget)}
}

// Get returns the value of a blob.
func (c *Cache[T]) Get(ctx context.Context, digest api.Digest) (T, error) {
	if value, ok := c.values.Get(digest); ok {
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
		c.values.Put(digest, value, len(data))
		return value, nil
	})
	typed, _ := value.(T)
	return typed, err
}
