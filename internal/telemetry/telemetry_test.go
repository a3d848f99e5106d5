package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

func recording(t *testing.T, options ...sdk.TracerProviderOption) (context.Context, *tracetest.SpanRecorder) {
	spans := tracetest.NewSpanRecorder()
	return WithTracer(t.Context(), sdk.NewTracerProvider(append(options, sdk.WithSpanProcessor(spans))...).Tracer("test")), spans
}

func TestASenderWithNoTracerDecidesNothing(t *testing.T) {
	ctx, spans := recording(t)
	sent := WithTrace(t.Context())
	_, span := Start(Continue(ctx, Parse(Traceparent(sent), "")), "admit")
	span.End(nil)
	if got := spans.Ended(); len(got) != 1 || got[0].Parent().HasSpanID() || got[0].SpanContext().TraceID().String() != TraceID(sent) {
		t.Errorf("want one root span with the sender's trace ID, got %+v", got)
	}

	_, span = Start(Continue(ctx, Parse("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00", "")), "admit")
	if span.IsRecording() {
		t.Error("a trace that its sender did not sample is recorded")
	}
}

func TestStepsNeedAnOpenSpan(t *testing.T) {
	// This sampler would take every span, whatever its parent.
	ctx, _ := recording(t, sdk.WithSampler(sdk.AlwaysSample()))
	open, _ := Start(ctx, "open")
	ended, span := Start(ctx, "ended")
	span.End(nil)
	for name, c := range map[string]struct {
		ctx  context.Context
		want bool
	}{
		"no trace": {ctx, false}, "open": {open, true}, "ended": {ended, false}, "muted": {Muted(open), false},
		"another process's": {Continue(ctx, Parse(Traceparent(open), "")), true}, "muted there": {Continue(ctx, Parse(Traceparent(Muted(open)), "")), false},
	} {
		if _, span := Step(c.ctx, "step"); span.IsRecording() != c.want {
			t.Errorf("%s: recorded is %v", name, !c.want)
		}
	}
}

func TestAFanOutIsBoundedAndKeepsFailures(t *testing.T) {
	ctx, spans := recording(t)
	change, _ := Start(ctx, "change")
	for cluster := range 1000 {
		job, span := Step(ForCluster(change, fmt.Sprint(cluster)), "job")
		for range 600 {
			_, request := Step(job, "request")
			request.End(nil)
		}
		span.End(nil)
		Failure(change, "failure", time.Now(), errors.New("no"))
	}
	counts := map[string]int{}
	for _, span := range spans.Ended() {
		counts[span.Name()]++
	}
	if counts["job"]+counts["request"] != spansPerTrace || counts["failure"] != failuresPerTrace {
		t.Errorf("got %v", counts)
	}

	next, _ := Start(ctx, "next change")
	for cluster := range 2 * clustersPerTrace {
		for range 2 {
			if detailed := Sampled(ForCluster(next, fmt.Sprint(cluster))); detailed != (cluster < clustersPerTrace) {
				t.Errorf("cluster %d: detailed is %v", cluster, detailed)
			}
		}
	}
}

func TestAnErrorFitsIntoABatch(t *testing.T) {
	ctx, spans := recording(t)
	_, span := Start(ctx, "unit")
	span.End(errors.New("\xff" + strings.Repeat("é", longestError)))
	if text := spans.Ended()[0].Status().Description; !utf8.ValidString(text) || len(text) > longestError || !strings.Contains(text, "éé") {
		t.Errorf("got %d bytes: %q", len(text), text)
	}
}

func TestLogLinesNameTheirTrace(t *testing.T) {
	var lines strings.Builder
	log, ctx := slog.New(Correlate(slog.NewTextHandler(&lines, nil))).With("service", "planner"), WithTrace(t.Context())
	log.InfoContext(ctx, "within")
	log.InfoContext(t.Context(), "without")
	if got := lines.String(); !strings.Contains(got, "msg=within service=planner trace_id="+TraceID(ctx)+"\n") || !strings.HasSuffix(got, "msg=without service=planner\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestAScrapeHasWhatWasMadeUnderItsContext(t *testing.T) {
	ctx := WithMetrics(t.Context(), false)
	scrape := func() string {
		page := httptest.NewRecorder()
		metricsHandler(ctx).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return page.Body.String()
	}
	for _, under := range []context.Context{ctx, ctx, t.Context()} {
		Counter(under, "things_total", "Things.", "kind").WithLabelValues("a").Inc()
	}
	// A leader's next term may begin before the last one has been cleared away.
	stopEarlier := Observe(ctx, "level", "A level.", nil, func(report Report) { report(1) })
	stop := Observe(ctx, "level", "A level.", nil, func(report Report) { report(7) })
	stopEarlier()
	for _, want := range []string{`tender_things_total{kind="a"} 2`, "tender_level 7", "go_goroutines "} {
		if !strings.Contains(scrape(), "\n"+want) {
			t.Errorf("want %s in\n%s", want, scrape())
		}
	}
	stop()
	if strings.Contains(scrape(), "tender_level") {
		t.Error("a gauge that was stopped is still there")
	}
}
