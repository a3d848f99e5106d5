package backup

import (
	"context"
	"errors"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// content copies each blob as soon as something names it. The planner drops a blob no sooner than one collection interval
// after its last use. So however long the backup takes, a blob is missing only if the message that named it has been replaced.
type content struct {
	bus    *bus.Bus
	to     *writer
	copied map[api.Digest]bool
	// followed has the blobs that are copied together with all the blobs that they name.
	followed map[api.Digest]bool
	// lacking collects the blobs that the store did not have. The caller resets it.
	lacking []api.Digest
}

// fetch returns nil for a blob that the store lacks.
func (c *content) fetch(ctx context.Context, digest api.Digest) ([]byte, error) {
	data, err := c.bus.Blob(ctx, digest)
	if errors.Is(err, bus.ErrNoBlob) {
		c.lacking = append(c.lacking, digest)
		return nil, nil
	}
	if err != nil || c.copied[digest] {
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
		}
		if data == nil {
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
