package telemetry

import (
	"context"
	"crypto/rand"

	"go.opentelemetry.io/otel/trace"
)

// WithTrace gives ctx a trace ID unless it has one, so that all the messages and log lines of one change share it
// even where no span is recorded.
func WithTrace(ctx context.Context) context.Context {
	if trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	var id trace.TraceID
	rand.Read(id[:])
	return trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: id, SpanID: standIn(id)}))
}

// IsStandIn reports whether WithTrace made the span up. Such a span is not sampled, but no sampler has decided that.
func IsStandIn(span trace.SpanContext) bool {
	return span.IsValid() && !span.IsSampled() && span.SpanID() == standIn(span.TraceID())
}

// standIn mixes both halves, since some tracers give a real root span one half of the trace's ID.
func standIn(id trace.TraceID) (span trace.SpanID) {
	for i := range span {
		span[i] = ^(id[i] ^ id[len(span)+i])
	}
	return span
}
