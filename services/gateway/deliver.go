package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	storeTimeout = 15 * time.Second
	// verdictWait and rolloutWait are for a request that names no wait.
	verdictWait = 10 * time.Second
	rolloutWait = 5 * time.Minute
	// plannerGrace is how long such a request waits for verdicts before it asks whether a planner runs at all.
	plannerGrace = 200 * time.Millisecond
)

// deliver stores the events in order, calls allStored, and waits for as much as patience asks. It fails only if an
// event could not be stored, or may not have been.
func (g *gateway) deliver(ctx context.Context, holder auth.Holder, events []parsedEvent, patience contract.Patience, allStored func()) ([]contract.Receipt, error) {
	sender := holder.Name
	receipts := make([]contract.Receipt, len(events))
	var waiters sync.WaitGroup
	waiting, stop := context.WithCancel(ctx)
	defer waiters.Wait()
	defer stop()
	for i, p := range events {
		receipts[i] = firstReceipt(p)
		if p.refusal != nil {
			continue
		}
		var err error
		if patience.Until == contract.StageStored {
			err = g.store(ctx, sender, p.event)
		} else {
			stored := make(chan error, 2)
			waiters.Go(func() { g.storeAndAwait(waiting, holder, p.event, stored, &receipts[i]) })
			err = <-stored
		}
		switch full := errors.As(err, new(store.NoRoom)); {
		case full && i == 0:
			return nil, refuse(contract.StoreFull, "%v", err)
		case full:
			return nil, refuse(contract.StoreFull, "event %d of %d is not stored, and none after it is: %v", i+1, len(events), err)
		case err != nil:
			return nil, fmt.Errorf("event %d of %d may not be stored, and none after it is; it is safe to send all again: %w", i+1, len(events), err)
		}
	}
	allStored()

	// Each of these ends the waiting: the limit, the gateway's end, and the absence of a planner if no wait was named.
	wait := time.Duration(patience.Wait) * time.Second
	if patience.Until == contract.StageRollout {
		wait = cmp.Or(wait, rolloutWait)
	}
	defer time.AfterFunc(cmp.Or(wait, verdictWait), stop).Stop()
	defer context.AfterFunc(g.running, stop)()
	if wait == 0 {
		defer time.AfterFunc(plannerGrace, func() {
			if g.bus.Presence(waiting, "planner") == bus.Absent {
				stop()
			}
		}).Stop()
	}
	waiters.Wait()
	for i := range receipts {
		if patience.Until == contract.StageRollout && receipts[i].State == contract.EventAccepted {
			g.awaitRollout(waiting, holder, &receipts[i], patience.SkipUnreachable)
		}
	}
	return receipts, nil
}

func firstReceipt(p parsedEvent) contract.Receipt {
	receipt := contract.Receipt{State: contract.EventPending}
	if p.event != nil && max(len(p.event.Source()), len(p.event.ID())) <= limits.AttributeBytes {
		receipt.Source, receipt.ID = p.event.Source(), p.event.ID()
	}
	if p.refusal != nil {
		receipt.State, receipt.Reason, receipt.Message = contract.EventRefused, p.refusal.Reason, p.refusal.Message
	}
	return receipt
}

func (g *gateway) store(ctx context.Context, sender contract.Sender, e *event.Event) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	span := receive(ctx, sender, e)
	err := store.InboxOf(g.bus).Forward(ctx, sender, e)
	span.End(err)
	e.DataEncoded = nil // The wait for its rollout may be long.
	return err
}

// storeAndAwait sends the result of storing the event to stored. It then fills the receipt, if a verdict comes in time.
func (g *gateway) storeAndAwait(ctx context.Context, holder auth.Holder, e *event.Event, stored chan<- error, receipt *contract.Receipt) {
	sender := holder.Name
	verdict, err := bus.Await[contract.Verdict](ctx, g.bus, wire.VerdictSubjectOf(holder.Tenant, e.Source(), e.ID()), func() error {
		err := g.store(ctx, sender, e)
		stored <- err
		return err
	})
	switch {
	case err != nil:
		stored <- err // It is read only if the event never got as far as the store.
	case verdict.Sender != sender:
		receipt.State, receipt.Reason, receipt.Message = contract.EventRefused, contract.Taken, "that source and id were used by another sender"
	default:
		*receipt = verdict.Receipt()
	}
}

// awaitRollout keeps the receipt up to date until the rollout is done or ctx ends. It outlasts a restart of the status service.
func (g *gateway) awaitRollout(ctx context.Context, holder auth.Holder, receipt *contract.Receipt, skipUnreachable bool) {
	query := contract.ReceiptQuery{Source: receipt.Source, ID: receipt.ID, Patience: contract.Patience{SkipUnreachable: skipUnreachable}}
	for ctx.Err() == nil && receipt.State != contract.EventDone {
		var latest contract.Receipt
		answer, err := client.Relay(ctx, g.client, contract.AskReceipt.Describe(), holder.Role, holder.Name, query)
		if err == nil {
			err = json.Unmarshal(answer, &latest)
		}
		// The first question is answered at once, so that even a short wait says where things stand. Later ones may wait.
		query.Wait = 1
		if err == nil && latest.Rollout != nil && latest.Verdict.Sender == holder.Name {
			receipt.State, receipt.Rollout = latest.State, latest.Rollout
			continue
		}
		_ = clock.Sleep(ctx, plannerGrace)
	}
}

// receive begins the event's span, and makes that the parent of all that follows from the event.
func receive(ctx context.Context, sender contract.Sender, e *event.Event) telemetry.Span {
	ctx = telemetry.Continue(ctx, telemetry.Parse(cloudevent.Extension(e, "traceparent"), cloudevent.Extension(e, "tracestate")))
	ctx, span := telemetry.StartWith(ctx, "receive", trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
		attribute.String("cloudevents.event_type", e.Type()), attribute.String("cloudevents.event_source", e.Source()),
		attribute.String("cloudevents.event_id", e.ID()), attribute.String("tender.sender", string(sender)),
	))
	// A span that was not sampled is passed on too, or the planner would make its own decision to sample.
	if span.SpanContext().IsValid() {
		e.SetExtension("traceparent", telemetry.Traceparent(ctx))
	}
	return span
}
