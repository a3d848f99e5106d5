package relay

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/telemetry/export"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
)

// These keep one agent's spans from making a batch that the collector refuses.
const mostSpans, mostSpanParts = 512, 32

// forwardSpans exports an agent's spans as its cluster's, whatever they say.
func forwardSpans(ctx context.Context, cluster api.Key, version string, spans []agentlink.Span) {
	var stubs tracetest.SpanStubs
	for _, span := range spans[:min(len(spans), mostSpans)] {
		stub := tracetest.SpanStub{
			Name: spanText(span.Name, longestName), SpanContext: telemetry.Parse(span.Self, ""), Parent: telemetry.Parse(span.Parent, ""),
			SpanKind: trace.ValidateSpanKind(trace.SpanKind(span.Kind)), StartTime: span.Start, EndTime: span.End,
			Attributes: []attribute.KeyValue{telemetry.Cluster.String(cluster.Path())},
		}
		if !stub.SpanContext.IsValid() {
			continue
		}
		if span.Failed {
			stub.Status = sdk.Status{Code: codes.Error, Description: spanText(span.Error, longestMessage)}
		}
		for _, link := range span.Links[:min(len(span.Links), mostSpanParts)] {
			stub.Links = append(stub.Links, sdk.Link{SpanContext: telemetry.Parse(link, "")})
		}
		for _, a := range span.Attributes[:min(len(span.Attributes), mostSpanParts)] {
			switch key := attribute.Key(spanText(a.Key, longestName)); {
			case key == telemetry.Cluster:
			case a.Number != nil:
				stub.Attributes = append(stub.Attributes, key.Int64(*a.Number))
			case a.Flag != nil:
				stub.Attributes = append(stub.Attributes, key.Bool(*a.Flag))
			default:
				stub.Attributes = append(stub.Attributes, key.String(spanText(a.Text, longestMessage)))
			}
		}
		stubs = append(stubs, stub)
	}
	export.Forward(ctx, "tender-agent", spanText(version, longestName), stubs)
}

func spanText(text string, longest int) string {
	return strings.ToValidUTF8(wording.Shorten(text, longest), "?")
}
