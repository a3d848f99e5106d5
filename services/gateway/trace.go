package gateway

import (
	"context"

	"github.com/cloudevents/sdk-go/v2/event"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/pkg/contract"
)

// receive begins the event's span, and makes that the parent of all that follows from the event.
func receive(ctx context.Context, sender contract.Sender, e *event.Event) telemetry.Span {
	ctx = telemetry.Continue(ctx, telemetry.Parse(cloudevent.Extension(e, "traceparent"), cloudevent.Extension(e, "tracestate")))
	ctx, span := telemetry.StartWith(ctx, "receive", trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
		attribute.String("cloudevents.event_type", e.Type()), attribute.String("cloudevents.event_source", e.Source()),
		attribute.String("cloudevents.event_id", e.ID()), attribute.String("tender.sender", string(sender)),
	))
	// A span that was not sampled is passed on too, or the planner would make its own decision to sample.
	if span.SpanContext().IsValid() {
		e.SetExtension("traceparent", telemetry.Traceparent(ctx))
	}
	return span
}
