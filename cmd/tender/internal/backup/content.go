package backup

import (
	"context"
	"errors"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// content copies each blob as soon as something names it. The planner drops one only a whole round after the last use,
// so however long the backup takes, a blob is gone only if what named it has been replaced.
type content struct {
	bus    *bus.Bus
	to     *writer
	copied map[api.Digest]bool
	// followed has the blobs of which all that they name is copied too.
	followed map[api.Digest]bool
	// lacking is the blobs that the store did not have, since it was last emptied.
	lacking []api.Digest
}

// fetch returns nil for a blob that the store lacks.
func (c *content) fetch(ctx context.Context, digest api.Digest) ([]byte, error) {
	data, err := c.bus.Blob(ctx, digest)
	if errors.Is(err, bus.ErrNoBlob) {
		c.lacking = append(c.lacking, digest)
		return nil, nil
	} else if err != nil || c.copied[digest] {
		return data, err
	}
	c.copied[digest] = true
	return data, c.to.add(kindBlob, wire.Canonical(append([]byte{}, data...)))
}

func (c *content) copy(ctx context.Context, digests ...api.Digest) error {
	for _, digest := range digests {
		if digest == "" || c.copied[digest] {
			continue
		}
		if _, err := c.fetch(ctx, digest); err != nil {
			return err
		}
	}
	return nil
}

// follow copies some blobs, and those that they name.
func follow[T any](ctx context.Context, c *content, named func(*T) []api.Digest, digests ...api.Digest) error {
	for _, digest := range digests {
		if digest == "" || c.followed[digest] {
			continue
		}
		lacked := len(c.lacking)
		data, err := c.fetch(ctx, digest)
		if err != nil {
			return err
		} else if data == nil {
			continue
		}
		value, err := wire.Decode[T](data)
		if err == nil {
			err = c.copy(ctx, named(value)...)
		}
		if err != nil {
			return err
		}
		c.followed[digest] = len(c.lacking) == lacked
	}
	return nil
}
