package planner

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

// answer carries an event out. It is dropped from its stream only after its change is stored and planned.
func (t *term) answer(ctx context.Context, event bus.Delivery) error {
	ctx = bus.WithTrace(trace.ContextWithRemoteSpanContext(ctx, event.Trace()))
	answer := wire.Answer{Subject: event.VerdictSubject()}
	var accepted *wire.Change
	if answer.Subject == t.answered.Subject {
		answer = t.answered
	} else {
		accepted, answer.Verdict = t.decide(event)
	}
	var err error
	if accepted == nil {
		// Even a refusal must come from the planner that leads, and only a write proves that.
		err = t.append(ctx, t.markMessage(ctx))
	} else {
		accepted.Answer = answer
		err = t.commit(ctx, accepted)
	}
	if err != nil {
		return err
	}
	if err := t.bus.Send(bus.Compose(ctx, t.bus, answer.Subject, wire.TypeVerdict, answer.Verdict)); err != nil {
		return err
	}
	if accepted != nil {
		t.Log.Info("change accepted", "change", accepted.Number, "stored", len(accepted.Put), "deleted", len(accepted.Delete))
		if err := t.replan(ctx, accepted.Number); err != nil {
			return err
		}
	}
	return event.Done(ctx)
}

func (t *term) decide(event bus.Delivery) (*wire.Change, wire.Verdict) {
	draft := change.New(&t.stored, time.Now())
	err := event.Err
	if err == nil {
		err = t.carryOut(event.Message, draft)
	}
	if err != nil {
		draft.Refuse(api.Key{}, "", "%v", err)
	}
	return draft.Finish()
}

func (t *term) carryOut(event bus.Message, draft *change.Draft) error {
	draft.Force = event.Get(wire.ExtensionForce) == "true"
	switch event.Type() {
	case wire.TypeSync:
		return bus.Handle(event, func(news *wire.Sync) error { draft.Sync(*news); return nil })
	case wire.TypeApply:
		draft.Apply(event.Data, event.Get(wire.ExtensionPrune))
	case wire.TypeDelete:
		draft.Delete(event.Data)
	case wire.TypeLabel:
		return bus.Handle(event, func(edit *wire.MetadataEdit) error { draft.Label(*edit); return nil })
	case wire.TypeAnnotate:
		return bus.Handle(event, func(edit *wire.MetadataEdit) error { draft.Annotate(*edit, t.fleet.HasSummary); return nil })
	case wire.TypeRenew:
		return bus.Handle(event, func(renewal *wire.Renewal) error { draft.Renew(*renewal); return nil })
	default:
		draft.Refuse(api.Key{}, "type", "Tender has no use for an event of type %q", event.Type())
	}
	return nil
}
