// Package instrument makes the spans, metrics and log lines of the work on clusters. It decides nothing.
package instrument

import (
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// A worker begins only so many traces of its own, so that a fleet that keeps failing or drifting floods no collector.
const (
	ownTracesPerSecond = 1
	ownTracesAtOnce    = 20
)

// Worker is what the instruments of a worker's clusters share.
type Worker struct {
	meters    meters
	ownTraces *rate.Limiter
}

// NewWorker registers the metrics.
func NewWorker(ctx context.Context) *Worker {
	return &Worker{meters: newMeters(ctx), ownTraces: rate.NewLimiter(ownTracesPerSecond, ownTracesAtOnce)}
}

// Cluster has the instruments of one cluster. The lock of the cluster's state guards it, and its attempts.
type Cluster struct {
	worker *Worker
	key    api.Key
	log    *slog.Logger
	meters meters
	// rollouts has the jobs that have not been done since they got their work.
	rollouts map[api.Key]*rollout
	// Tracing says that some job has a span that is being recorded. Each pass must then look at every job.
	Tracing bool
}

// For returns a cluster's instruments.
func (w *Worker) For(cluster api.Key, log *slog.Logger) *Cluster {
	return &Cluster{worker: w, key: cluster, log: log, meters: w.meters.of(cluster)}
}

// Meter counts the requests to the cluster.
func (c *Cluster) Meter() kube.Meter { return c.meters.forRequests() }

// Close ends the spans and drops the series of a cluster that the worker serves no more.
func (c *Cluster) Close() {
	for _, r := range c.rollouts {
		r.close(time.Now(), nil, messageKey.String("the worker serves the cluster no more"))
	}
	c.worker.meters.forget(c.key)
}

// Span is the span of one attempt.
type Span struct {
	cluster *Cluster
	attempt *schedule.Attempt
	// rollout is set if the attempt belongs to the trace of a change.
	rollout *rollout
	span    telemetry.Span
	sampled bool
	began   time.Time
}

// Start puts an attempt into the trace of its change or, if the change did not cause it, into a trace of its own.
// It notes in the attempt which trace that is. hasSuspects says that the watches have seen the unit's objects change.
func (c *Cluster) Start(ctx context.Context, u schedule.Unit, attempt *schedule.Attempt, hasSuspects bool) (context.Context, *Span) {
	going := c.rollouts[attempt.Profile]
	a := &Span{cluster: c, attempt: attempt, span: telemetry.None(), began: time.Now()}
	attempt.Recorded.TraceID = u.Pair.Job.TraceID()
	if u.Current() && u.Outcome.State == api.StateFailed {
		c.meters.retries.WithLabelValues().Inc()
	}
	switch {
	case going != nil && going.ctx != nil && going.includes(u.Unit):
		a.rollout, attempt.Recorded.InRollout = going, true
		going.add(a)
		ctx = going.ctx
		if telemetry.Open(ctx) {
			ctx, a.span = telemetry.Start(ctx, "unit", a.attributes()...)
		}
	case u.Done && !hasSuspects, isBlocked(u.Unit), !c.worker.ownTraces.Allow():
		// It is not worth a trace, or there are too many.
	default:
		name, cause := "unit", telemetry.Parse(u.Pair.Job.Trace, "")
		if u.Done {
			name = "upkeep"
		}
		ctx, a.span = telemetry.StartWith(ctx, name, trace.WithAttributes(a.attributes()...), trace.WithLinks(trace.Link{SpanContext: cause}))
		if u.Pair.Job.Trace == "" && a.span.IsRecording() {
			attempt.Recorded.TraceID = telemetry.TraceID(ctx)
		}
	}
	a.sampled = telemetry.Sampled(ctx)
	return ctx, a
}

func (a *Span) attributes() []attribute.KeyValue {
	return []attribute.KeyValue{
		telemetry.Cluster.String(a.cluster.key.Path()), telemetry.Profile.String(a.attempt.Profile.Path()),
		telemetry.Unit.String(a.attempt.Unit.String()), telemetry.Change.Int64(int64(a.attempt.Recorded.Change)),
	}
}

// Ending is how an attempt has ended.
type Ending struct {
	// State is the one that the schedule's Finish has returned.
	State api.State
	// Err holds no secret.
	Err      error
	Repaired []api.ObjectID
	// Last is the unit's outcome just before Finish.
	Last *wire.Outcome
}

// End ends the span, and counts and logs what the attempt has done.
func (a *Span) End(e Ending) {
	if a.rollout != nil {
		a.rollout.attemptsOf(a.attempt.Unit).running = nil
	}
	if a.attempt.Cancelled {
		a.abandon("the work was cut short")
		return
	}
	a.log(e)
	meters := a.cluster.meters
	meters.repairs.WithLabelValues().Add(float64(len(e.Repaired)))
	if !a.attempt.Upkeep && !a.attempt.Inputs.DryRun {
		meters.attempts.WithLabelValues(string(e.State)).Inc()
	}
	if e.State == api.StateBlocked {
		e.Err = nil
	}
	// A failure is recorded even on a cluster that the trace has had no room for.
	if e.Err != nil && a.rollout != nil && !a.sampled {
		telemetry.Failure(a.rollout.cause, "unit", a.began, e.Err, append(a.attributes(), stateKey.String(string(e.State)))...)
	}
	a.span.SetAttributes(stateKey.String(string(e.State)))
	a.span.End(e.Err)
}

func (a *Span) log(e Ending) {
	attempt, now := a.attempt, a.attempt.Outcome()
	info := func(message string, attributes ...slog.Attr) {
		a.cluster.log.LogAttrs(context.Background(), slog.LevelInfo, message, append(UnitAttrs(attempt.Key, attempt.Recorded.TraceID), attributes...)...)
	}
	for _, id := range e.Repaired {
		info("drift repaired", slog.String("object", id.String()))
	}
	switch {
	case e.State == api.StateRemoved:
		if len(e.Last.Objects) == 0 {
			info("unit removed")
		}
	case attempt.Inputs.DryRun:
	case now.Message != attempt.Before.Message, now.State != e.Last.State && e.Err == nil:
		info("unit changed state", slog.String("state", string(now.State)), slog.String("message", now.Message))
	}
}

// abandon ends the span of an attempt that has not concluded.
func (a *Span) abandon(why string) {
	a.span.SetAttributes(messageKey.String(why))
	a.span.End(nil)
}

// UnitAttrs name a unit, and its trace if it has one, in a line of a cluster's log.
func UnitAttrs(key ledger.Key, traceID string) []slog.Attr {
	attributes := append(make([]slog.Attr, 0, 5), slog.String("profile", key.Profile.Path()), slog.String("unit", key.Unit.String()))
	if traceID != "" {
		return append(attributes, slog.String(telemetry.LogKey, traceID))
	}
	return attributes
}
