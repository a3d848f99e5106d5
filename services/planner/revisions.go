package planner

import (
	"cmp"
	"context"
	"errors"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

const revisionBudget = 8 << 20

// revisions gives the guard what it compares. After a failure, nothing that was planned may be published.
type revisions struct {
	resolver *resolve.Resolver
	cache    *blob.Cache[*wire.Revision]
	// unstored, which may be nil, has a preview's own content.
	unstored map[api.Digest][]byte
	failure  error
}

func (r *revisions) guardConfig(ctx context.Context, limit int) guard.Config {
	return guard.Config{Limit: limit, Revision: func(digest api.Digest) *wire.Revision { return r.get(ctx, digest) }}
}

func (r *revisions) get(ctx context.Context, digest api.Digest) (revision *wire.Revision) {
	var err error
	data := r.resolver.Untaken(digest)
	if data == nil {
		data = r.unstored[digest]
	}
	if data != nil {
		revision, err = wire.Decode[wire.Revision](data)
	} else if r.failure == nil {
		revision, err = r.cache.Get(ctx, digest)
	}
	if errors.Is(err, bus.ErrNoBlob) {
		// No later try would find the revision, so it counts as having had something to lose.
		return &wire.Revision{Units: []wire.Unit{{ID: api.UnitID{Name: "(unknown)"}, Hold: &wire.Hold{}}}}
	}
	r.failure = cmp.Or(r.failure, err)
	return revision
}
