package agent

import (
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/telemetry/export"
)

// spans sends the spans of a change's trace through the link, if the hub has a collector. It is the SDK's sampler and exporter.
type spans struct {
	provider *sdk.TracerProvider
	wanted   atomic.Bool
	session  atomic.Pointer[session]
}

// recordSpans leaves ctx alone if the agent has a collector of its own.
func recordSpans(ctx context.Context) (context.Context, *spans) {
	s := &spans{}
	s.provider = sdk.NewTracerProvider(sdk.WithSampler(s), sdk.WithBatcher(s, sdk.WithBatchTimeout(time.Second), sdk.WithMaxExportBatchSize(256)))
	if export.Forwards(ctx) {
		return ctx, s
	}
	return telemetry.WithTracer(ctx, s.provider.Tracer(export.TracerName)), s
}

// sendTo takes nil while the hub is away. Spans that end meanwhile are dropped.
func (s *spans) sendTo(to *session, wanted bool) {
	s.session.Store(to)
	s.wanted.Store(wanted)
}

func (s *spans) flush(ctx context.Context) error { return s.provider.ForceFlush(ctx) }

func (s *spans) close() { _ = s.provider.Shutdown(context.Background()) } // There is no session to wait for.

// ShouldSample implements sdk.Sampler. The agent begins no trace, since the hub's sampler has no say in that.
func (s *spans) ShouldSample(p sdk.SamplingParameters) sdk.SamplingResult {
	if s.wanted.Load() && telemetry.Sampled(p.ParentContext) {
		return sdk.SamplingResult{Decision: sdk.RecordAndSample}
	}
	return sdk.SamplingResult{Decision: sdk.Drop}
}

// Description implements sdk.Sampler.
func (*spans) Description() string { return "as the hub" }

// ExportSpans implements sdk.SpanExporter.
func (s *spans) ExportSpans(ctx context.Context, ended []sdk.ReadOnlySpan) error {
	to := s.session.Load()
	if to == nil {
		return nil
	}
	// Updates come first on a link that is full.
	ctx, cancel := context.WithTimeout(ctx, partingTime)
	defer cancel()
	if to.link.Wait(ctx, 0) == nil {
		batch, lead := make([]agentlink.Span, len(ended)), to.clock.lead(time.Now())
		for i, span := range ended {
			batch[i] = packSpan(span, lead)
		}
		to.link.Send(agentlink.Message{Spans: batch})
	}
	return nil
}

// Shutdown implements sdk.SpanExporter.
func (*spans) Shutdown(context.Context) error { return nil }

func packSpan(span sdk.ReadOnlySpan, lead time.Duration) agentlink.Span {
	traceparent := func(c trace.SpanContext) string {
		return telemetry.Traceparent(telemetry.Continue(context.Background(), c))
	}
	packed := agentlink.Span{
		Name: span.Name(), Self: traceparent(span.SpanContext()), Parent: traceparent(span.Parent()), Kind: int(span.SpanKind()),
		Start: span.StartTime().Add(lead), End: span.EndTime().Add(lead), Failed: span.Status().Code == codes.Error, Error: span.Status().Description,
	}
	for _, link := range span.Links() {
		packed.Links = append(packed.Links, traceparent(link.SpanContext))
	}
	for _, given := range span.Attributes() {
		a := agentlink.Attribute{Key: string(given.Key)}
		switch given.Value.Type() {
		case attribute.INT64:
			a.Number = new(given.Value.AsInt64())
		case attribute.BOOL:
			a.Flag = new(given.Value.AsBool())
		default:
			a.Text = given.Value.String()
		}
		packed.Attributes = append(packed.Attributes, a)
	}
	return packed
}
