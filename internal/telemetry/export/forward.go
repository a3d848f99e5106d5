package export

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

type queueKey struct{}

// Forwards reports whether ctx comes from an Exporter that has a collector.
func Forwards(ctx context.Context) bool { return ctx.Value(queueKey{}) != nil }

// Forward exports spans that another process has recorded. A stub is the SDK's only way to make a span with given IDs.
func Forward(ctx context.Context, service, version string, spans tracetest.SpanStubs) {
	queue, on := ctx.Value(queueKey{}).(sdk.SpanProcessor)
	if !on {
		return
	}
	process := resource.NewSchemaless(serviceName.String(service), attribute.String("service.version", version))
	for _, span := range spans {
		span.Resource, span.InstrumentationScope.Name = process, TracerName
		queue.OnEnd(span.Snapshot())
	}
}
