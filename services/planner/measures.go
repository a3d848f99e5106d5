package planner

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/pkg/contract"
)

// measures are the metrics of the intake.
type measures struct {
	events *prometheus.CounterVec
	// answered is the sequence number of the last event that has its verdict.
	answered atomic.Uint64
}

// newMeasures reports the queue until ctx ends.
func newMeasures(ctx context.Context, b *bus.Bus, answered uint64) *measures {
	m := &measures{events: telemetry.Counter(ctx, "events_total", "Events judged, by their verdict.", "verdict")}
	m.answered.Store(answered)
	context.AfterFunc(ctx, telemetry.Observe(ctx, "events_queued", "Events that wait for their verdict.", nil, func(report telemetry.Report) {
		answered := m.answered.Load()
		if backlog, err := store.InboxOf(b).Backlog(ctx); err == nil {
			report(float64(max(backlog.Last, answered) - answered))
		}
	}))
	return m
}

// judged leaves the problems out of the span, since they may quote the event's data.
func (m *measures) judged(span telemetry.Span, verdict contract.Verdict) {
	word := cmp.Or(string(verdict.Refusal), "Accepted")
	if verdict.Repeated {
		word = "Repeated"
	}
	m.events.WithLabelValues(word).Inc()
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(
		attribute.String("cloudevents.event_type", string(verdict.Type)), attribute.String("cloudevents.event_source", verdict.Source),
		attribute.String("cloudevents.event_id", verdict.ID), attribute.String("tender.verdict", word), telemetry.Change.Int64(int64(verdict.Change)),
	)
	if verdict.Refusal != "" {
		span.SetStatus(codes.Error, word)
	}
}
