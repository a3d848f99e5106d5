package planner

import (
	"cmp"
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"golang.org/x/time/rate"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// purgeDelay is how long events stay in their stream after their verdicts, so that one purge serves many.
const purgeDelay = time.Second

// intake knows which events have been answered, and with what verdicts.
type intake struct {
	bus *bus.Bus
	// stored is as it was last written.
	stored   wire.Intake
	rates    rates
	measures *measures
	// answered holds hashes of the subjects that may have a verdict, which spares new events a look into the store.
	answered map[uint64]struct{}
	seed     maphash.Seed
	// purgeAt is when the events that are answered go, or zero.
	purgeAt time.Time
}

// advance returns the message which says that the events up to last have these answers.
func (in *intake) advance(ctx context.Context, last uint64, answers []wire.Answer) bus.Message {
	in.stored.Event, in.stored.Answers = last, answers
	in.measures.answered.Store(last)
	in.purgeAt = clock.Sooner(in.purgeAt, time.Now().Add(purgeDelay))
	return bus.Compose(ctx, in.bus, wire.IntakeSubject, wire.TypeIntake, in.stored)
}

// resume finishes what the last planner may have left between storing a batch and answering it.
func (in *intake) resume(ctx context.Context) error {
	backlog, err := store.InboxOf(in.bus).Backlog(ctx)
	if err != nil {
		return err
	}
	if !backlog.Created.Equal(in.stored.Stream) || backlog.Last < in.stored.Event {
		in.stored.Stream, in.stored.Event = backlog.Created, 0
	}
	if err := in.loadAnswered(ctx); err != nil {
		return err
	}
	var owed []wire.Answer
	for _, answer := range in.stored.Answers {
		stored, err := in.storedVerdict(ctx, answer.Subject)
		if err != nil {
			return err
		}
		if stored.Time.Before(answer.Verdict.Time) && time.Since(answer.Verdict.Time) < contract.VerdictLife {
			owed = append(owed, answer)
		}
	}
	in.purgeAt = time.Now()
	return in.storeVerdicts(ctx, owed)
}

// purge drops the events that are answered, which may hold Secrets.
func (in *intake) purge(ctx context.Context, now time.Time) error {
	if in.purgeAt.IsZero() || now.Before(in.purgeAt) {
		return nil
	}
	in.purgeAt = time.Time{}
	// NATS would take a purge up to the first sequence number for a purge of everything.
	if in.stored.Event == 0 {
		return nil
	}
	return in.bus.Purge(ctx, bus.Events, "", in.stored.Event+1)
}

func (in *intake) loadAnswered(ctx context.Context) error {
	subjects, err := in.bus.Subjects(ctx, bus.Verdicts, wire.AllVerdicts)
	if err != nil {
		return err
	}
	in.seed = maphash.MakeSeed()
	in.answered = map[uint64]struct{}{}
	for subject := range subjects {
		in.answered[maphash.String(in.seed, subject)] = struct{}{}
	}
	return nil
}

// storedVerdict is the zero value if there is none.
func (in *intake) storedVerdict(ctx context.Context, subject string) (verdict contract.Verdict, err error) {
	if _, mayHave := in.answered[maphash.String(in.seed, subject)]; mayHave {
		verdict, _, err = bus.LastOf[contract.Verdict](ctx, in.bus, bus.Verdicts, subject)
	}
	return verdict, err
}

// earlierVerdict is marked Repeated if the event has been accepted before. One that was refused had no effect, and is
// judged again.
func (in *intake) earlierVerdict(ctx context.Context, subject string, unstored []wire.Answer) (verdict contract.Verdict, err error) {
	if at := slices.IndexFunc(unstored, func(a wire.Answer) bool { return a.Subject == subject }); at >= 0 {
		verdict = unstored[at].Verdict
	} else {
		verdict, err = in.storedVerdict(ctx, subject)
	}
	verdict.Repeated = !verdict.Time.IsZero() && verdict.Refusal == ""
	return verdict, err
}

func (in *intake) storeVerdicts(ctx context.Context, answers []wire.Answer) error {
	messages := make([]bus.Message, len(answers))
	for i, answer := range answers {
		in.answered[maphash.String(in.seed, answer.Subject)] = struct{}{}
		messages[i] = bus.Compose(ctx, in.bus, answer.Subject, wire.TypeVerdict, answer.Verdict)
	}
	if err := in.bus.Publish(ctx, messages...); err != nil || len(in.answered) < 2*contract.MostVerdicts {
		return err
	}
	return in.loadAnswered(ctx)
}

// rates holds each token to its rate, by the times at which its events were stored. So a backlog is no flood.
type rates map[contract.Sender]*allowance

type allowance struct{ events, refusals *rate.Limiter }

// allow reports whether an event is within its token's rate, and whether it gets a verdict at all. A verdict for each
// event of a flood would push out the verdicts by which other senders' repeats are known.
func (r rates) allow(sender contract.Sender, token *api.TokenSpec, stored time.Time) (withinRate, answered bool) {
	if token == nil || token.Rate() == 0 {
		delete(r, sender)
		return true, true
	}
	limit, burst := rate.Limit(token.Rate()), token.Rate()*limits.BurstSeconds
	a := r[sender]
	if a == nil || a.events.Limit() != limit {
		a = &allowance{rate.NewLimiter(limit, burst), rate.NewLimiter(limit, burst)}
		// People and jobs come and go. An allowance that is full again is the same as none.
		maps.DeleteFunc(r, func(_ contract.Sender, other *allowance) bool {
			return min(other.events.TokensAt(stored), other.refusals.TokensAt(stored)) >= float64(other.events.Burst())
		})
		r[sender] = a
	}
	withinRate = a.events.AllowN(stored, 1)
	return withinRate, withinRate || a.refusals.AllowN(stored, 1)
}

// measures are the metrics of the intake.
type measures struct {
	events *prometheus.CounterVec
	// answered is the sequence number of the last event that has its verdict.
	answered atomic.Uint64
}

// newMeasures reports the queue until ctx ends.
func newMeasures(ctx context.Context, b *bus.Bus, answered uint64) *measures {
	m := &measures{events: telemetry.Counter(ctx, "events_total", "Events judged, by their verdict.", "verdict")}
	m.answered.Store(answered)
	context.AfterFunc(ctx, telemetry.Observe(ctx, "events_queued", "Events that wait for their verdict.", nil, func(report telemetry.Report) {
		answered := m.answered.Load()
		if backlog, err := store.InboxOf(b).Backlog(ctx); err == nil {
			report(float64(max(backlog.Last, answered) - answered))
		}
	}))
	return m
}

// judged leaves the problems out of the span, since they may quote the event's data.
func (m *measures) judged(span telemetry.Span, verdict contract.Verdict) {
	word := cmp.Or(string(verdict.Refusal), "Accepted")
	if verdict.Repeated {
		word = "Repeated"
	}
	m.events.WithLabelValues(word).Inc()
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(
		attribute.String("cloudevents.event_type", string(verdict.Type)), attribute.String("cloudevents.event_source", verdict.Source),
		attribute.String("cloudevents.event_id", verdict.ID), attribute.String("tender.verdict", word), telemetry.Change.Int64(int64(verdict.Change)),
	)
	if verdict.Refusal != "" {
		span.SetStatus(codes.Error, word)
	}
}
