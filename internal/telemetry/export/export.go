// Package export sends a process's spans to an OTLP collector, as the standard OTEL_ variables say.
package export

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/tenderfleet/tender/internal/telemetry"
)

const (
	// queuedSpans holds a burst of work while one batch is on its way. Spans that find it full are dropped.
	queuedSpans = 8192
	// flushTimeout is all that a collector which does not answer can add to an exit.
	flushTimeout = 2 * time.Second

	serviceName attribute.Key = "service.name"
)

// TracerName is the scope of all of Tender's spans.
const TracerName = "github.com/tenderfleet/tender"

// Exporter is the one queue of a process. The zero value records nothing.
type Exporter struct {
	queue   sdk.SpanProcessor
	process *resource.Resource
}

// Start opens no connection. It fails only for a variable that is wrong.
func Start(ctx context.Context, version string, log *slog.Logger) (*Exporter, error) {
	over, err := choose(os.Getenv)
	if over == off {
		return &Exporter{}, err
	}
	process, err := resource.New(ctx, resource.WithHost(), resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.version", version), attribute.String("service.instance.id", rand.Text())), resource.WithFromEnv())
	if err != nil {
		return &Exporter{}, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	if err := checkSampler(log); err != nil {
		return &Exporter{}, fmt.Errorf("OTEL_TRACES_SAMPLER or OTEL_TRACES_SAMPLER_ARG: %w", err)
	}
	// A batch is not tried again: that would hold up an exit, and the newer spans.
	var client sdk.SpanExporter
	if over == overGRPC {
		client, err = otlptracegrpc.New(ctx, otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{}))
	} else {
		client, err = otlptracehttp.New(ctx, otlptracehttp.WithRetry(otlptracehttp.RetryConfig{}))
	}
	if err != nil {
		return &Exporter{}, fmt.Errorf("set up the export of traces: %w", err)
	}
	var options []sdk.BatchSpanProcessorOption
	if os.Getenv("OTEL_BSP_MAX_QUEUE_SIZE") == "" {
		options = append(options, sdk.WithMaxQueueSize(queuedSpans))
	}
	sender := &sender{SpanExporter: client, log: log, count: telemetry.Counter(ctx, "spans_total", "Spans for the collector, by whether it took them.", "result")}
	return &Exporter{queue: sdk.NewBatchSpanProcessor(sender, options...), process: process}, nil
}

var handlerMu sync.Mutex

// checkSampler briefly replaces the SDK's global error handler, since the SDK reports a misspelt sampler nowhere else.
func checkSampler(log *slog.Logger) (problems error) {
	handlerMu.Lock()
	defer handlerMu.Unlock()
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { problems = errors.Join(problems, err) }))
	sdk.NewTracerProvider(sdk.WithResource(resource.Empty()))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Debug("OpenTelemetry reports an error", "error", err) }))
	return problems
}

// For has the spans under ctx recorded as those of tender-<service>. With OTEL_SERVICE_NAME=x, the name is x if the
// service is alone in its process, and else x-<service>.
func (e *Exporter) For(ctx context.Context, service string, alone bool) context.Context {
	if e.queue == nil {
		return ctx
	}
	name := "tender-" + service
	if given, named := e.process.Set().Value(serviceName); named {
		name = given.AsString()
		if !alone {
			name += "-" + service
		}
	}
	own, _ := resource.Merge(e.process, resource.NewSchemaless(serviceName.String(name))) // Only two schemas can clash.
	provider := sdk.NewTracerProvider(sdk.WithResource(own), sdk.WithSpanProcessor(e.queue))
	return telemetry.WithTracer(context.WithValue(ctx, queueKey{}, e.queue), provider.Tracer(TracerName))
}

// Close sends the spans that have ended.
func (e *Exporter) Close() {
	if e.queue != nil {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		_ = e.queue.Shutdown(ctx) // What is lost is only telemetry.
	}
}

// sender makes one log line of an outage, however long. The queue calls it from one goroutine at a time.
type sender struct {
	sdk.SpanExporter
	log     *slog.Logger
	count   *prometheus.CounterVec
	failing bool
}

func (s *sender) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	err := s.SpanExporter.ExportSpans(ctx, spans)
	result := "sent"
	if err != nil {
		result = "dropped"
		if !s.failing {
			s.log.Warn("spans are dropped until the collector takes them", "error", err)
		}
	}
	s.failing = err != nil
	s.count.WithLabelValues(result).Add(float64(len(spans)))
	return nil
}
