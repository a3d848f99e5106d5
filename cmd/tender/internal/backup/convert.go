package backup

import (
	"cmp"
	"fmt"

	"github.com/tenderfleet/tender/internal/migration"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// converter passes on the entries of a backup of an earlier format as this one has them.
type converter struct {
	from *migration.Backup
	each func(entry) error
	// failure waits for the end, since gzip's checksum may then show damage as its cause.
	failure error
}

func (c *converter) add(next entry) error {
	body, err := c.from.Convert(string(next.Kind), next.Body)
	if err != nil {
		c.failure = cmp.Or(c.failure, unreadable(next.Kind, err))
	}
	if c.failure != nil || body == nil {
		return nil //nolint:nilerr // finish reports it.
	}
	return c.each(entry{next.Kind, body})
}

func (c *converter) finish() error {
	if c.failure != nil {
		return c.failure
	}
	return c.from.Snapshots(func(cluster api.Key, snapshot wire.StoredSegment) error {
		return c.each(entry{kindSegment, wire.Canonical(segment{Cluster: cluster, Slot: snapshot.Slot, Expires: snapshot.Expires, Body: snapshot.Body})})
	})
}

func unreadable(k kind, err error) error {
	return fmt.Errorf("it has a %s entry that this release of Tender cannot read: %w", k, err)
}
