// Package telemetry starts spans and makes metrics. Where they go travels in the context, so that each service of one
// process has a name of its own. With a bare context all calls work, and nothing is recorded.
package telemetry

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"k8s.io/utils/lru"
)

// The attributes that spans of several services have.
const (
	Cluster attribute.Key = "tender.cluster"
	Profile attribute.Key = "tender.profile"
	Unit    attribute.Key = "tender.unit"
	Change  attribute.Key = "tender.change"
)

// longestError keeps a batch of failed spans within what collectors take.
const longestError = 2000

type recorderKey struct{}

type recorder struct {
	tracer trace.Tracer
	budget
}

func recorderOf(ctx context.Context) (*recorder, bool) {
	r, on := ctx.Value(recorderKey{}).(*recorder)
	return r, on
}

// WithTracer has the spans under ctx recorded.
func WithTracer(ctx context.Context, tracer trace.Tracer) context.Context {
	return context.WithValue(ctx, recorderKey{}, &recorder{tracer, budget{traces: lru.New(rememberedTraces)}})
}

// Span is a trace.Span whose End takes the error of the work.
type Span struct{ trace.Span }

// None is a span that records nothing.
func None() Span { return Span{noop.Span{}} }

// End marks the span as failed unless err is nil. The error's text is exported, so it must hold no secret.
func (s Span) End(err error) {
	if err != nil && s.IsRecording() {
		// One string that is not UTF-8 would cost the whole batch.
		text := err.Error()
		s.SetStatus(codes.Error, strings.ToValidUTF8(text[:min(len(text), longestError)], "?"))
	}
	s.Span.End()
}

// Start begins a span in the trace of ctx, or a new trace if there is none.
func Start(ctx context.Context, name string, attributes ...attribute.KeyValue) (context.Context, Span) {
	return StartWith(ctx, name, trace.WithAttributes(attributes...))
}

// StartWith is Start with OpenTelemetry's options.
func StartWith(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, Span) {
	r, on := recorderOf(ctx)
	if !on {
		return ctx, None()
	}
	switch parent := trace.SpanContextFromContext(ctx); {
	case parent.IsSampled() && !r.spend(parent.TraceID(), takeSpan):
		return Muted(ctx), None()
	case IsStandIn(parent):
		// The sender records no spans. The trace keeps its ID, but this span becomes its root, so the sampler decides anew.
		ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: parent.TraceID()}))
	}
	ctx, span := r.tracer.Start(ctx, name, options...)
	return ctx, Span{span}
}

// Step begins a span only within a trace that is being recorded. It is for code that also runs with no change behind it, such as a probe.
// Work that outlives the span that it began in has no more steps recorded.
func Step(ctx context.Context, name string, attributes ...attribute.KeyValue) (context.Context, Span) {
	if !Open(ctx) {
		return ctx, None()
	}
	return Start(ctx, name, attributes...)
}

// Elapsed records a step that began earlier and ends now.
func Elapsed(ctx context.Context, name string, began time.Time, attributes ...attribute.KeyValue) {
	if Sampled(ctx) {
		_, span := StartWith(ctx, name, trace.WithTimestamp(began), trace.WithAttributes(attributes...))
		span.End(nil)
	}
}

// Failure records a step that has failed and that had no span, as the trace's budget allowed none.
func Failure(ctx context.Context, name string, began time.Time, err error, attributes ...attribute.KeyValue) {
	if r, on := recorderOf(ctx); on && Sampled(ctx) && r.spend(trace.SpanContextFromContext(ctx).TraceID(), takeFailure) {
		_, span := r.tracer.Start(ctx, name, trace.WithTimestamp(began), trace.WithAttributes(attributes...))
		Span{span}.End(err)
	}
}

// Open reports whether ctx is within a span that is being recorded and that is not known to have ended.
func Open(ctx context.Context) bool {
	span := trace.SpanFromContext(ctx)
	return span.IsRecording() || span.SpanContext().IsSampled() && span.SpanContext().IsRemote()
}

// Sampled reports whether ctx is within a trace that is being recorded.
func Sampled(ctx context.Context) bool { return trace.SpanContextFromContext(ctx).IsSampled() }

// Continue puts ctx into the trace of a message. With an invalid parent, it leaves the trace that it was in.
func Continue(ctx context.Context, parent trace.SpanContext) context.Context {
	return trace.ContextWithRemoteSpanContext(ctx, parent)
}

// Traceparent is the W3C form of the span in ctx, or "".
func Traceparent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier.Get("traceparent")
}

// Parse undoes Traceparent. What is malformed gives an invalid context, as the W3C asks.
func Parse(traceparent, tracestate string) trace.SpanContext {
	carrier := propagation.MapCarrier{"traceparent": traceparent, "tracestate": tracestate}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// TraceID is the ID of the trace in ctx, or "". Logs give it as trace_id.
func TraceID(ctx context.Context) string {
	if span := trace.SpanContextFromContext(ctx); span.HasTraceID() {
		return span.TraceID().String()
	}
	return ""
}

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
