package bus

import (
	"context"
	"crypto/rand"

	"go.opentelemetry.io/otel/trace"
)

// WithTrace starts a trace unless ctx has one, so that all the messages of one change share a trace ID.
func WithTrace(ctx context.Context) context.Context {
	if trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	var ids trace.SpanContextConfig
	rand.Read(ids.TraceID[:])
	rand.Read(ids.SpanID[:])
	return trace.ContextWithSpanContext(ctx, trace.NewSpanContext(ids))
}
