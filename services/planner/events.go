package planner

import (
	"context"
	"errors"
	"runtime/debug"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/core"
)

// Events that wait together are judged one by one and stored with one sync. A batch ends at the first of these.
const (
	batchEvents = 256
	batchBytes  = 4 << 20
	batchTime   = 50 * time.Millisecond
)

// takeEvents judges an event and those that wait behind it.
func (l *leader) takeEvents(ctx context.Context, next store.Delivery, more <-chan store.Delivery) error {
	began := time.Now()
	for taken := 1; ; taken++ {
		if err := l.judge(ctx, next); err != nil {
			return err
		}
		full := taken == batchEvents || l.outbox.changeBytes > batchBytes || time.Since(began) > batchTime
		if full || len(more) == 0 {
			return l.flush(ctx)
		}
		next = <-more
	}
}

// judge puts an event's change, plans and verdict in the outbox.
func (l *leader) judge(ctx context.Context, delivery store.Delivery) error {
	var r core.Request
	var unreadable error
	r.Sender, r.NATSSubject = wire.SenderOf(delivery.Subject)
	r.Event, unreadable = delivery.Event()
	r.Token = l.core.TokenOf(r.Sender)
	if err := l.nameGuest(ctx, &r); err != nil {
		return err
	}
	if unreadable == nil && r.StandsAlone() {
		if err := l.flush(ctx); err != nil {
			return err
		}
	}
	ctx = telemetry.Continue(ctx, traceOf(r, delivery))
	ctx, span := telemetry.Start(ctx, "admit", attribute.Float64("tender.queued_seconds", time.Since(delivery.Time).Seconds()))
	defer span.End(nil)
	ctx = telemetry.WithTrace(ctx)
	l.outbox.lastEvent = delivery.Sequence

	withinRate, answered := l.intake.rates.allow(signin.RateKey(r.Sender, r.Token), r.Token, delivery.Time)
	if !answered {
		l.intake.measures.judged(span, contract.Verdict{Refusal: contract.TooFrequent})
		return nil
	}
	subject := wire.VerdictSubject(l.intake.stored.Stream.String(), strconv.FormatUint(delivery.Sequence, 10))
	if r.Event != nil && r.ID() != "" {
		subject = wire.VerdictSubjectOf(ownerOf(r.Token), r.Source(), r.ID())
	}
	verdict, err := l.intake.earlierVerdict(ctx, subject, l.outbox.answers)
	switch {
	case err != nil, verdict.Repeated:
	case !withinRate:
		verdict = core.Refuse(contract.TooFrequent, "the token %s may send %d events a second", r.Sender, r.Token.Rate())
	case unreadable != nil:
		verdict = core.Refuse(contract.Malformed, "%v", unreadable)
	default:
		verdict, err = l.admit(ctx, r)
	}
	if err != nil {
		return err
	}
	if !verdict.Repeated {
		sign(ctx, &verdict, r)
	}
	l.outbox.answer(subject, verdict)
	l.intake.measures.judged(span, verdict)
	return nil
}

func (l *leader) admit(ctx context.Context, r core.Request) (contract.Verdict, error) {
	accepted, verdict := l.decide(ctx, r)
	if verdict.Refusal == "" {
		verdict.Twins = l.core.Twins(r)
	}
	if accepted == nil {
		return verdict, nil
	}
	err := l.commit(ctx, accepted)
	if errors.Is(err, catalog.ErrUnreadable) {
		return core.Refuse(contract.Invalid, "the event would store an object that cannot be read back"), nil
	}
	if err != nil {
		return verdict, err
	}
	decision, err := l.replan(ctx, core.CauseOf(accepted))
	if decision.AwaitsApproval {
		verdict.AwaitsApproval = decision.Clusters
	}
	return verdict, err
}

// decide refuses an event that causes a panic. Otherwise the event would stop the next planner too, and each after that.
func (l *leader) decide(ctx context.Context, r core.Request) (accepted *wire.Change, verdict contract.Verdict) {
	defer func() {
		if recover() != nil {
			l.Log.ErrorContext(ctx, "an event has met a fault in Tender", "type", r.Type(), "stack", string(debug.Stack()))
			accepted, verdict = nil, core.Refuse(contract.Invalid, "the event has met a fault in Tender, which the planner's log describes")
		}
	}()
	now := time.Now()
	r.Overdue = func() bool { return time.Since(now) > limits.TriggerTime }
	return l.core.Decide(r, now)
}

// sign says in a verdict which event it is for.
func sign(ctx context.Context, verdict *contract.Verdict, r core.Request) {
	verdict.Sender, verdict.Tenant = r.Sender, ownerOf(r.Token)
	verdict.Time = time.Now().UTC()
	verdict.TraceID = telemetry.TraceID(ctx)
	if r.Event != nil {
		verdict.Source, verdict.ID, verdict.Type = clip(r.Source()), clip(r.ID()), contract.Type(clip(r.Type()))
	}
}

// clip shortens an attribute, which may have been refused for its length.
func clip(attribute string) string {
	return attribute[:min(len(attribute), limits.AttributeBytes)]
}

// traceOf prefers the event's own trace context to that of the message which carried it.
func traceOf(r core.Request, delivery store.Delivery) trace.SpanContext {
	if r.Event != nil {
		if own := telemetry.Parse(cloudevent.Extension(r.Event, "traceparent"), cloudevent.Extension(r.Event, "tracestate")); own.IsValid() {
			return own
		}
	}
	return telemetry.Parse(delivery.Header.Get("traceparent"), delivery.Header.Get("tracestate"))
}
