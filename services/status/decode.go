package status

import (
	"context"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// decode does all the work on a message that needs no lock. It returns the rest, or nil for a message that is not folded.
func (h *holding) decode(ctx context.Context, m bus.Message, replayed bool) (apply func() error, err error) {
	if m.Subject == wire.MigrationSubject {
		return nil, nil
	}
	switch m.Type() {
	case wire.TypeChange:
		change, err := bus.Decode[wire.Change](m)
		if err != nil {
			return nil, err
		}
		return func() error { return h.fleet.Change(change) }, nil
	case wire.TypePlan:
		plan, err := h.readPlan(ctx, m)
		if err != nil {
			return nil, err
		}
		h.prefetch(ctx, plan)
		return func() error { h.fleet.Plan(plan); return nil }, nil
	case wire.TypeMark:
		return pass(m, h.fleet.Desired.Mark)
	case wire.TypeSource:
		return pass(m, h.fleet.Desired.Source)
	case wire.TypeChartListing:
		return pass(m, h.fleet.Desired.ChartListing)
	case wire.TypeSegment:
		return h.decodeSegment(ctx, m, replayed)
	case wire.TypeReport:
		return pass(m, h.fleet.Report)
	case wire.TypeWorker:
		return pass(m, h.fleet.Worker)
	case wire.TypeSink:
		return pass(m, h.fleet.Sink)
	case wire.TypeCommitMarks:
		return pass(m, h.fleet.CommitMarks)
	case wire.TypeListeners:
		return pass(m, func(listeners *wire.Listeners) { h.fleet.Listeners = *listeners })
	case wire.TypeClaim:
		return pass(m, h.fleet.Roster.Claim)
	default:
		return nil, nil // A newer service may write more than this one reads.
	}
}

// readPlan waits for the store, since a plan that is skipped would not come again.
func (h *holding) readPlan(ctx context.Context, m bus.Message) (plan *wire.Plan, err error) {
	stored, err := bus.Decode[wire.StoredPlan](m)
	if err != nil {
		return nil, err
	}
	_ = clock.Retry(ctx, h.log, "fetch a plan's jobs", func() error {
		plan, err = h.plans.Whole(ctx, stored)
		if errors.Is(err, bus.ErrNoBlob) {
			return nil
		}
		return err
	})
	return plan, err
}

func (h *holding) decodeSegment(ctx context.Context, m bus.Message, replayed bool) (apply func() error, err error) {
	segment, err := bus.DecodeWith(m, wire.DecodeSegment)
	if err != nil {
		return nil, err
	}
	var spans []telemetry.Span
	if !replayed {
		spans = foldSpans(ctx, segment)
	}
	entries, err := fold.Entries(segment, time.Now())
	if err != nil {
		return nil, err
	}
	return func() error {
		if segment.Slot == wire.SnapshotSlot {
			h.fleet.Snapshot(segment.Cluster, entries)
		} else {
			h.fleet.Delta(segment.Cluster, entries)
		}
		for _, span := range spans {
			span.End(nil)
		}
		return nil
	}, nil
}

// pass decodes a message, and returns the call that hands it on.
func pass[T any](m bus.Message, to func(*T)) (func() error, error) {
	body, err := bus.Decode[T](m)
	if err != nil {
		return nil, err
	}
	return func() error { to(body); return nil }, nil
}

// prefetch fills the cache with a plan's revisions, so that the lock is not held while the store is asked for them.
func (h *holding) prefetch(ctx context.Context, plan *wire.Plan) {
	for i := range plan.Jobs {
		if digest := plan.Jobs[i].Revision; digest != "" {
			if _, err := h.revisions.Get(ctx, digest); err != nil {
				return // The assessment tries again, and logs a failure.
			}
		}
	}
}
