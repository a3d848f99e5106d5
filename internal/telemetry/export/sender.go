package export

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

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
