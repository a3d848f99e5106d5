package status

import (
	"context"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Each of these limits counts from when a query comes. A client gives up after ten seconds.
const (
	longPoll     = 3 * time.Second
	plannerLimit = 6 * time.Second
	queryLimit   = 9 * time.Second
)

// plannerGrace is how long a query waits for plans before it asks whether a planner runs at all.
const plannerGrace = 200 * time.Millisecond

// hurryInterval is how often a reader is asked where it stands, while somebody waits for it.
const hurryInterval = 20 * time.Millisecond

// awaitMove waits until some share has read beyond a position, until the limit, or until a replica fails to answer.
func awaitMove(ctx context.Context, r *replica, t *team, after contract.Position, limit time.Time) {
	if after == (contract.Position{}) {
		return
	}
	ctx, cancel := context.WithDeadline(ctx, limit)
	defer cancel()
	var waiting sync.WaitGroup
	for _, id := range t.own.division.Replicas() {
		waiting.Go(func() {
			defer cancel()
			_, _ = move.on(ctx, r, t, id, after) // The next call meets the same failure.
		})
	}
	waiting.Wait()
}

var move = call[contract.Position, bool]{"move", func(ctx context.Context, h *holding, after contract.Position) (bool, error) {
	return h.await(ctx, func() bool {
		return h.fleet.Position.Desired > after.Desired || h.fleet.Position.Outcomes > after.Outcomes
	}), nil
}}

type refreshRequest struct {
	Tenant api.Tenant
	Change api.ChangeNumber
	// Patience is how long the change's plans are waited for.
	Patience time.Duration
}

// refresh makes a share as fresh as a query asks, and returns what the other shares must know of it.
var refresh = call[refreshRequest, fold.Common]{"refresh", func(ctx context.Context, h *holding, asked refreshRequest) (common fold.Common, err error) {
	limit := time.Now().Add(asked.Patience)
	if err := h.catchUp(ctx); err != nil {
		return common, err
	}
	h.awaitPlans(ctx, asked.Change, limit)
	if ctx.Err() != nil {
		return common, bus.ErrBehind
	}
	h.locked(h.fleet.RetryRevisions)
	h.assessed(ctx, func() {
		if asked.Tenant.IsZero() {
			common = h.fleet.Common()
		} else {
			common = h.fleet.CommonOf(asked.Tenant)
		}
	})
	return common, nil
}}

// catchUp waits until the replica has read all that the streams hold now.
func (h *holding) catchUp(ctx context.Context) error {
	desired, err := h.bus.LastSequence(ctx, bus.Desired)
	var outcomes uint64
	if err == nil {
		outcomes, err = h.bus.LastSequence(ctx, bus.Outcomes)
	}
	if err != nil && ctx.Err() == nil {
		return err
	}
	if err != nil || !h.awaitReaders(ctx, func() bool { return h.fleet.Position.Desired > desired && h.fleet.Position.Outcomes > outcomes }) {
		return bus.ErrBehind
	}
	return nil
}

// awaitReaders is await for a condition on how far the streams are read. A reader does not see the messages of other
// shares go by, so it is made to ask NATS.
func (h *holding) awaitReaders(ctx context.Context, condition func() bool) (holds bool) {
	h.locked(func() { holds = condition() })
	for !holds && ctx.Err() == nil {
		for _, reader := range h.hurry {
			select {
			case reader <- struct{}{}:
			default:
			}
		}
		holds = h.awaitUntil(ctx, time.Now().Add(hurryInterval), condition)
	}
	return holds
}

// awaitPlans waits until a change is planned, or until the limit. Zero means the last change, for which it waits only
// while a planner runs. An answer says by itself if the change is not planned.
func (h *holding) awaitPlans(ctx context.Context, change api.ChangeNumber, limit time.Time) {
	named := change != 0
	if !named {
		h.mu.Lock()
		change = h.fleet.Desired.Stored()
		h.mu.Unlock()
	}
	planned := func() bool { return h.fleet.Desired.Planned >= change }
	if h.awaitUntil(ctx, time.Now().Add(plannerGrace), planned) {
		return
	}
	if named || h.bus.Presence(ctx, "planner") == bus.Present {
		h.awaitUntil(ctx, limit, planned)
	}
}

func (h *holding) awaitUntil(ctx context.Context, limit time.Time, condition func() bool) bool {
	ctx, cancel := context.WithDeadline(ctx, limit)
	defer cancel()
	return h.await(ctx, condition)
}
