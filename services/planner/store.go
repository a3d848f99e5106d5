package planner

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/history"
)

// smallestLog is how much the changes may weigh before a snapshot is worth it, however small the state.
const smallestLog = 1 << 20

// earlyPlans is how many plans share the sync of their changes. Verdicts do not wait for the others.
const earlyPlans = 500

// outbox holds what is decided and not stored yet. Nobody hears of it before flush.
type outbox struct {
	changes     []bus.Message
	changeBytes int
	// derived is what follows from the changes, plans above all.
	derived []bus.Message
	answers []wire.Answer
	// lastEvent is the sequence number of the last event judged, or zero.
	lastEvent uint64
	// ended lists the summaries whose jobs are gone.
	ended []api.Key
}

func (o *outbox) record(m bus.Message) {
	o.changes, o.changeBytes = append(o.changes, m), o.changeBytes+len(m.Data)
}

func (o *outbox) answer(subject string, verdict contract.Verdict) {
	o.answers = slices.DeleteFunc(o.answers, func(a wire.Answer) bool { return a.Subject == subject })
	o.answers = append(o.answers, wire.Answer{Subject: subject, Verdict: verdict})
}

func (t *term) append(ctx context.Context, messages ...bus.Message) (err error) {
	t.last, err = t.bus.Append(ctx, t.last, messages...)
	return err
}

func (t *term) markMessage(ctx context.Context) bus.Message {
	return bus.Compose(ctx, t.bus, wire.MarkSubject, wire.TypeMark, t.mark)
}

// commit takes a change in, and puts it in the outbox.
func (t *term) commit(ctx context.Context, c *wire.Change) error {
	put, err := catalog.Entries(c)
	if err != nil {
		return err
	}
	m := bus.Compose(ctx, t.bus, wire.ChangeSubject(c.Number), wire.TypeChange, c)
	t.outbox.record(m)
	t.logged += len(m.Data)
	t.books.Change(c, put)
	touched := t.stored.FoldEntries(c, put)
	t.fleet.Touch(touched...)
	t.fleet.Steer(c.Number, c.Steering)
	t.sources.refresh(touched)
	if c.Steering.Retry != nil {
		t.sources.retry()
	}
	if slices.ContainsFunc(touched, func(key api.Key) bool { return key.Kind == api.KindToken }) {
		t.listTokens(ctx)
	}
	return nil
}

// flush empties the outbox. Content goes before the plans that name it, and the mark after them. Changes and the
// record of their events are one atomic batch, so an event has its effect once.
func (t *term) flush(ctx context.Context) error {
	o := t.outbox
	t.outbox = outbox{}
	if t.revisions.failure != nil {
		return t.revisions.failure
	}
	histories, blobs := t.books.Take()
	maps.Copy(blobs, t.resolver.TakeBlobs())
	if err := t.storeBlobs(ctx, blobs); err != nil {
		return err
	}
	first := o.changes
	if o.lastEvent != 0 {
		// This write also proves that the verdicts come from the planner that leads.
		t.intake.Event, t.intake.Answers = o.lastEvent, o.answers
		first = append(first, bus.Compose(ctx, t.bus, wire.IntakeSubject, wire.TypeIntake, t.intake))
		t.measures.answered.Store(o.lastEvent)
		t.purgeAt = clock.Sooner(t.purgeAt, time.Now().Add(purgeDelay))
	}
	rest := slices.Concat(t.historyMessages(ctx, histories), o.derived, t.closingMessages(ctx))
	t.collection.stirred = t.collection.stirred || len(first)+len(rest) > 0
	early := min(len(rest), earlyPlans)
	if err := t.append(ctx, append(first, rest[:early]...)...); err != nil {
		return err
	}
	if err := t.storeVerdicts(ctx, o.answers); err != nil {
		return err
	}
	if o.lastEvent != 0 && len(o.changes) > 0 {
		t.Log.Info("change accepted", "change", t.stored.Number(), "changes", len(o.changes))
	}
	if err := t.append(ctx, rest[early:]...); err != nil {
		return err
	}
	return t.tidy(ctx, o.ended)
}

func (t *term) historyMessages(ctx context.Context, histories []*wire.History) (messages []bus.Message) {
	for _, h := range histories {
		m := bus.Compose(ctx, t.bus, wire.HistorySubject(h.Profile), contract.TypeHistory, h)
		if history.Deleted(h) {
			m = m.WithTTL()
		}
		messages = append(messages, m)
	}
	return messages
}

func (t *term) storeBlobs(ctx context.Context, blobs map[api.Digest][]byte) error {
	var fresh [][]byte
	for digest, data := range blobs {
		t.collection.named[digest] = true
		if !t.blobs[digest] {
			t.blobs[digest], fresh = true, append(fresh, data)
		}
	}
	return t.bus.PutBlobs(ctx, fresh...)
}

// compact folds a long log of changes into one.
func (t *term) compact(ctx context.Context) error {
	if t.logged <= max(smallestLog, 2*t.snapshot) {
		return nil
	}
	snapshot := &wire.Change{Number: t.stored.Number() + 1, Time: time.Now().UTC(), Snapshot: true, Notes: t.stored.Notes()}
	for _, key := range t.stored.Keys() {
		snapshot.Put = append(snapshot.Put, t.stored.Get(key).Record())
	}
	m := bus.Compose(ctx, t.bus, wire.ChangeSubject(snapshot.Number), wire.TypeChange, snapshot)
	// It says what is known already, so it is not read back.
	t.stored.FoldEntries(&wire.Change{Number: snapshot.Number}, nil)
	t.logged, t.snapshot, t.mark.Change = 0, len(m.Data), snapshot.Number
	// The mark must follow the snapshot before the older changes go: a reader checks it against what it has read.
	if err := t.append(ctx, m, t.markMessage(ctx)); err != nil {
		return err
	}
	return t.bus.Purge(ctx, bus.Desired, wire.AllChanges, t.last-1)
}
