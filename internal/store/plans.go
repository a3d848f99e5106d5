package store

import (
	"context"
	"fmt"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/wire"
)

// listBudget bounds the JSON of the shared lists of jobs that a reader keeps.
const listBudget = 16 << 20

// Plans reads plans whole, and fetches each list of jobs once however many plans share it. It is safe for concurrent use.
type Plans struct{ lists *blob.Cache[*wire.JobList] }

// NewPlans returns a reader with an empty cache.
func NewPlans(b *bus.Bus) Plans {
	return Plans{blob.NewCache(b, listBudget, wire.Decode[wire.JobList])}
}

// Read decodes a plan's message. Nobody may edit the plan's jobs.
func (p Plans) Read(ctx context.Context, m bus.Message) (*wire.Plan, error) {
	stored, err := bus.Decode[wire.StoredPlan](m)
	if err != nil {
		return nil, err
	}
	return p.Whole(ctx, stored)
}

// Whole adds the jobs that a plan shares. The error wraps bus.ErrNoBlob if the store lacks them. Any other may pass.
func (p Plans) Whole(ctx context.Context, stored *wire.StoredPlan) (*wire.Plan, error) {
	if stored.List == "" {
		return stored.Whole(nil)
	}
	list, err := p.lists.Get(ctx, stored.List)
	if err != nil {
		return nil, fmt.Errorf("read the jobs of %s: %w", stored.Cluster, err)
	}
	plan, err := stored.Whole(list)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", bus.ErrNoBlob, err)
	}
	return plan, nil
}
