package planner

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

// Events that wait together are judged one by one and stored with one sync. A batch ends at the first of these.
const (
	batchEvents = 256
	batchBytes  = 4 << 20
	batchTime   = 50 * time.Millisecond
)

// purgeDelay is how long events stay in their stream after their verdicts, so that one purge serves many.
const purgeDelay = time.Second

// take judges an event and those that wait behind it.
func (t *term) take(ctx context.Context, next store.Delivery, more <-chan store.Delivery) error {
	for began, taken := time.Now(), 1; ; taken++ {
		if err := t.judge(ctx, next); err != nil {
			return err
		}
		if len(more) == 0 || taken == batchEvents || t.outbox.changeBytes > batchBytes || time.Since(began) > batchTime {
			return t.flush(ctx)
		}
		next = <-more
	}
}

// judge puts an event's change, plans and verdict in the outbox.
func (t *term) judge(ctx context.Context, delivery store.Delivery) error {
	var r request
	var unreadable error
	r.sender, r.subject = wire.SenderOf(delivery.Subject)
	r.Event, unreadable = delivery.Event()
	r.token = t.tokenOf(r.sender)
	// A rollback reads what earlier changes have stored, and an approval must be told from them after a crash.
	if unreadable == nil && (r.kind() == contract.TypeRollback || r.kind() == contract.TypeApprove || r.asks(contract.ExtensionApprove)) {
		if err := t.flush(ctx); err != nil {
			return err
		}
	}
	ctx = telemetry.Continue(ctx, traceOf(r, delivery))
	ctx, span := telemetry.Start(ctx, "admit", attribute.Float64("tender.queued_seconds", time.Since(delivery.Time).Seconds()))
	defer span.End(nil)
	ctx = telemetry.WithTrace(ctx)

	subject := wire.VerdictSubject(t.intake.Stream.String(), strconv.FormatUint(delivery.Sequence, 10))
	if r.Event != nil && r.ID() != "" {
		subject = wire.VerdictSubject(r.Source(), r.ID())
	}
	admitted, told := t.rates.allow(r.sender, r.token, delivery.Time)
	if told {
		verdict, err := t.earlierVerdict(ctx, subject)
		switch {
		case err != nil:
			return err
		case verdict.Repeated:
		case !admitted:
			verdict = r.sign(ctx, refuse(contract.TooFrequent, "the token %s may send %d events a second", r.sender, r.token.Rate()))
		case unreadable != nil:
			verdict = r.sign(ctx, refuse(contract.Malformed, "%v", unreadable))
		default:
			if verdict, err = t.admit(ctx, r); err != nil {
				return err
			}
		}
		t.outbox.answer(subject, verdict)
		t.measures.judged(span, verdict)
	} else {
		t.measures.judged(span, contract.Verdict{Refusal: contract.TooFrequent})
	}
	t.outbox.lastEvent = delivery.Sequence
	return nil
}

func (t *term) admit(ctx context.Context, r request) (contract.Verdict, error) {
	accepted, verdict := t.decide(ctx, r, change.New(&t.stored, time.Now()))
	if verdict.Refusal == "" && r.kind() == contract.TypeClusterRegister && r.token.Role == api.RoleAdmin {
		verdict.Twins = t.twinsOf(r)
	}
	if accepted == nil {
		return r.sign(ctx, verdict), nil
	}
	if err := t.commit(ctx, accepted); errors.Is(err, catalog.ErrUnreadable) {
		return r.sign(ctx, refuse(contract.Invalid, "the event would store an object that cannot be read back")), nil
	} else if err != nil {
		return verdict, err
	}
	if withdrawal := t.replan(ctx, accepted); withdrawal.Held {
		verdict.Held = withdrawal.Clusters
	}
	return r.sign(ctx, verdict), nil
}

// twinsOf names the other clusters that are the API server of a registration which has been accepted.
func (t *term) twinsOf(r request) (twins []api.Key) {
	_ = fromUser(r, func(registration contract.Registration) {
		if registration.Server != "" {
			cluster := api.Key{Kind: api.KindCluster, Namespace: cmp.Or(registration.Namespace, metav1.NamespaceDefault), Name: registration.Name}
			twins = t.fleet.Register(cluster, registration.Server)
		}
	})
	return twins
}

// sign says in a verdict which event it is for.
func (r request) sign(ctx context.Context, verdict contract.Verdict) contract.Verdict {
	verdict.Sender, verdict.Time, verdict.TraceID = r.sender, time.Now().UTC(), telemetry.TraceID(ctx)
	if r.Event != nil {
		verdict.Source, verdict.ID, verdict.Type = clip(r.Source()), clip(r.ID()), contract.Type(clip(r.Type()))
	}
	return verdict
}

// clip shortens what is refused for its length.
func clip(attribute string) string {
	return attribute[:min(len(attribute), limits.AttributeBytes)]
}

// traceOf prefers the event's own trace context to that of the message which carried it.
func traceOf(r request, delivery store.Delivery) trace.SpanContext {
	if r.Event != nil {
		if own := telemetry.Parse(cloudevent.Extension(r.Event, "traceparent"), cloudevent.Extension(r.Event, "tracestate")); own.IsValid() {
			return own
		}
	}
	return telemetry.Parse(delivery.Header.Get("traceparent"), delivery.Header.Get("tracestate"))
}

// resumeIntake finishes what the last planner may have left between storing a batch and answering it.
func (t *term) resumeIntake(ctx context.Context) error {
	backlog, err := store.InboxOf(t.bus).Backlog(ctx)
	if err != nil {
		return err
	}
	if !backlog.Created.Equal(t.intake.Stream) || backlog.Last < t.intake.Event {
		t.intake.Stream, t.intake.Event = backlog.Created, 0
	}
	if err := t.loadAnswered(ctx); err != nil {
		return err
	}
	var owed []wire.Answer
	for _, answer := range t.intake.Answers {
		stored, err := t.storedVerdict(ctx, answer.Subject)
		if err != nil {
			return err
		}
		if stored.Time.Before(answer.Verdict.Time) && time.Since(answer.Verdict.Time) < contract.VerdictLife {
			owed = append(owed, answer)
		}
	}
	t.purgeAt = time.Now()
	return t.storeVerdicts(ctx, owed)
}

// purge drops the events that are answered, which may hold Secrets.
func (t *term) purge(ctx context.Context, now time.Time) error {
	if t.purgeAt.IsZero() || now.Before(t.purgeAt) {
		return nil
	}
	// A purge up to the first sequence number would be taken for one of everything.
	t.purgeAt = (time.Time{})
	if t.intake.Event == 0 {
		return nil
	}
	return t.bus.Purge(ctx, bus.Events, "", t.intake.Event+1)
}
