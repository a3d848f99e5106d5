package actor

import (
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// A worker begins this many traces of its own a second, so that a fleet that keeps failing or drifting floods no collector.
const (
	ownTracesPerSecond = 1
	ownTracesAtOnce    = 20
)

// attempt is a run as telemetry sees it.
type attempt struct {
	// rollout is set if the run belongs to the trace of a change.
	rollout *rollout
	// change and traceID are those of the change that asked for the unit's inputs.
	change  api.ChangeNumber
	traceID string
	span    telemetry.Span
	began   time.Time
}

// startSpan puts the run into the trace of its change or, if that did not cause it, into one of its own.
func (r *run) startSpan(ctx context.Context, u standing, now time.Time) context.Context {
	cause, going := telemetry.Parse(u.pair.Job.Trace, ""), r.rollouts[r.key.Profile]
	r.attempt = attempt{change: u.pair.Job.Change, traceID: telemetry.TraceID(telemetry.Continue(ctx, cause)), began: now, span: telemetry.None()}
	if u.Current() && u.Outcome.State == api.StateFailed {
		r.meters.retries.WithLabelValues().Inc()
	}
	idle := u.Done && len(r.task.Suspects) == 0 && !r.task.Remounted
	switch {
	case going != nil && going.ctx != nil && going.takes(u.Unit):
		r.rollout = going
		going.count(u.ID)
		ctx, r.span = telemetry.Step(going.ctx, "unit", r.attributes()...)
	case idle, stuck(u.Unit), !r.ownTraces.AllowN(now, 1):
	default:
		name := "unit"
		if u.Done {
			name = "upkeep"
		}
		ctx, r.span = telemetry.StartWith(ctx, name, trace.WithAttributes(r.attributes()...), trace.WithLinks(trace.Link{SpanContext: cause}))
		if u.pair.Job.Trace == "" && r.span.IsRecording() {
			r.traceID = telemetry.TraceID(ctx)
		}
	}
	return ctx
}

func (r *run) attributes() []attribute.KeyValue {
	return []attribute.KeyValue{
		telemetry.Cluster.String(r.Actor.key.Path()), telemetry.Profile.String(r.key.Profile.Path()), telemetry.Unit.String(r.key.Unit.String()),
		telemetry.Change.Int64(int64(r.change)),
	}
}

// endSpan takes the state in which the run has left its unit. A failure is recorded even on a cluster that is not.
func (r *run) endSpan(state api.State, err error) {
	if !r.task.Upkeep && !r.task.Inputs.DryRun {
		r.meters.attempts.WithLabelValues(string(state)).Inc()
	}
	if state == api.StateBlocked {
		err = nil
	}
	if err != nil && r.rollout != nil && !telemetry.Sampled(r.ctx) {
		telemetry.Failure(r.rollout.cause, "unit", r.began, err, append(r.attributes(), stateKey.String(string(state)))...)
	}
	r.span.SetAttributes(stateKey.String(string(state)))
	r.span.End(err)
}

// abandonSpan ends the span of a run that has not concluded.
func (r *run) abandonSpan(why string) {
	r.span.SetAttributes(messageKey.String(why))
	r.span.End(nil)
}

func (a *Actor) abandonSpans(profile api.Key) {
	for key, r := range a.runs {
		if key.Profile == profile {
			r.abandonSpan("the work goes on, unrecorded")
		}
	}
}

// traceOf is the trace that an outcome's message continues. Only a new state is worth a span of its readers.
func (a *Actor) traceOf(o *wire.Outcome, moved bool) context.Context {
	r := a.runs[ledger.Key{Profile: o.Profile, Unit: o.Unit}]
	switch {
	case r == nil:
		return context.Background()
	case moved && r.span.IsRecording():
		return r.ctx
	}
	return telemetry.Muted(r.ctx)
}

func (a *Actor) logOf(key ledger.Key, traceID string) *slog.Logger {
	log := a.log.With("profile", key.Profile.Path(), "unit", key.Unit.String())
	if traceID != "" {
		return log.With(telemetry.LogKey, traceID)
	}
	return log
}
