package telemetry

import (
	"context"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/trace"
	"k8s.io/utils/lru"
)

// What one service of one process adds to one trace, at most.
const (
	spansPerTrace    = 10_000
	clustersPerTrace = 20
	// failuresPerTrace come on top of the other two.
	failuresPerTrace = 100

	rememberedTraces = 4096
)

// budget keeps the traces of large fan-outs bounded.
type budget struct {
	mu     sync.Mutex
	traces *lru.Cache
}

type spent struct {
	spans, failures int
	clusters        []string
}

// spend calls take with a trace's account, under the lock.
func (b *budget) spend(id trace.TraceID, take func(*spent) bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	s, known := b.traces.Get(id)
	if !known {
		s = &spent{}
		b.traces.Add(id, s)
	}
	return take(s.(*spent))
}

func takeSpan(s *spent) bool {
	s.spans++
	return s.spans <= spansPerTrace
}

func takeFailure(s *spent) bool {
	s.failures++
	return s.failures <= failuresPerTrace
}

// ForCluster returns ctx for the first clusters that a trace reaches, and Muted(ctx) for all others.
func ForCluster(ctx context.Context, cluster string) context.Context {
	r, on := recorderOf(ctx)
	if !on || !Sampled(ctx) {
		return ctx
	}
	detailed := r.spend(trace.SpanContextFromContext(ctx).TraceID(), func(s *spent) bool {
		if len(s.clusters) < clustersPerTrace && !slices.Contains(s.clusters, cluster) {
			s.clusters = append(s.clusters, cluster)
		}
		return slices.Contains(s.clusters, cluster)
	})
	if detailed {
		return ctx
	}
	return Muted(ctx)
}

// Muted keeps the trace's ID, but has no step under ctx recorded, in this process or by the readers of its messages.
func Muted(ctx context.Context) context.Context {
	span := trace.SpanContextFromContext(ctx)
	return trace.ContextWithSpanContext(ctx, span.WithTraceFlags(span.TraceFlags().WithSampled(false)))
}
