package telemetry

import (
	"context"
	"log/slog"
)

// LogKey is the attribute of a log line that names its trace.
const LogKey = "trace_id"

// Correlate adds the trace's ID to each line that is logged with a context.
func Correlate(next slog.Handler) slog.Handler { return correlator{next} }

type correlator struct{ slog.Handler }

func (c correlator) Handle(ctx context.Context, record slog.Record) error {
	if id := TraceID(ctx); id != "" {
		record = record.Clone()
		record.AddAttrs(slog.String(LogKey, id))
	}
	return c.Handler.Handle(ctx, record)
}

func (c correlator) WithAttrs(attributes []slog.Attr) slog.Handler {
	return correlator{c.Handler.WithAttrs(attributes)}
}

func (c correlator) WithGroup(name string) slog.Handler { return correlator{c.Handler.WithGroup(name)} }
