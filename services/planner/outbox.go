package planner

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// earlyPlans is how many plans share the sync of their changes. Verdicts do not wait for the others.
const earlyPlans = 500

// outbox holds what is decided and not stored yet. Nobody learns of it before flush.
type outbox struct {
	changes     []bus.Message
	changeBytes int
	// derived is what follows from the changes, plans above all.
	derived []bus.Message
	// lists has the blobs of the jobs that those plans share.
	lists   map[api.Digest][]byte
	answers []wire.Answer
	// lastEvent is the sequence number of the last event judged, or zero.
	lastEvent uint64
	// ended lists the summaries whose jobs are gone.
	ended []api.Key
}

func (o *outbox) record(m bus.Message) {
	o.changes = append(o.changes, m)
	o.changeBytes += len(m.Data)
}

func (o *outbox) addPlan(messages []bus.Message, digest api.Digest, list []byte) {
	o.derived = append(o.derived, messages...)
	if list == nil {
		return
	}
	if o.lists == nil {
		o.lists = map[api.Digest][]byte{}
	}
	o.lists[digest] = list
}

func (o *outbox) answer(subject string, verdict contract.Verdict) {
	o.answers = slices.DeleteFunc(o.answers, func(a wire.Answer) bool { return a.Subject == subject })
	o.answers = append(o.answers, wire.Answer{Subject: subject, Verdict: verdict})
}

// commit takes a change in, and puts it in the outbox.
func (l *leader) commit(ctx context.Context, c *wire.Change) error {
	return l.commitWithPins(ctx, c, nil)
}

// commitWithPins stores the content that comes with a change in the same atomic batch.
func (l *leader) commitWithPins(ctx context.Context, c *wire.Change, pins map[*tracked]*wire.Source) error {
	touched, err := l.core.Commit(c, slices.Collect(maps.Values(pins))...)
	if err != nil {
		return err
	}
	m := bus.Compose(ctx, l.bus, wire.ChangeSubject(c.Number), wire.TypeChange, c)
	l.outbox.record(m)
	l.journal.logBytes += len(m.Data)
	l.journal.audit.Fold(c.Audit, false)
	for t, pin := range pins {
		l.outbox.record(l.setPin(ctx, t, pin))
	}
	l.sources.refresh(touched)
	if c.Steering.Retry != nil || c.Steering.RetrySyncs != nil {
		l.sources.retry()
	}
	for _, key := range c.Steering.RetrySyncs {
		l.sources.refresh([]api.Key{l.core.Catalog.Get(key).Object.(*api.FleetSync).Source()})
	}
	l.syncs.touch(l.core.Catalog, c, touched)
	if slices.ContainsFunc(touched, isCredential) {
		l.listTokens(ctx)
	}
	return nil
}

// flush empties the outbox. Content goes before the plans that name it, and the mark after them. Changes and the
// record of their events are one atomic batch, so an event has its effect once.
func (l *leader) flush(ctx context.Context) error {
	o := l.outbox
	l.outbox = outbox{}
	if err := cmp.Or(l.revisions.failure, l.sources.failure); err != nil {
		return err
	}
	histories, blobs := l.core.Histories.Take()
	maps.Copy(blobs, l.core.Resolver.TakeBlobs())
	maps.Copy(blobs, o.lists)
	if err := l.collector.store(ctx, blobs); err != nil {
		return err
	}
	first := o.changes
	if o.lastEvent != 0 {
		// This write also proves that the verdicts come from the planner that leads.
		first = append(first, l.intake.advance(ctx, o.lastEvent, o.answers))
	}
	rest := slices.Concat(l.journal.historyMessages(ctx, histories), o.derived, l.closingMessages(ctx))
	l.collector.mayHaveGarbage = l.collector.mayHaveGarbage || len(first)+len(rest) > 0
	early := min(len(rest), earlyPlans)
	if err := l.journal.append(ctx, append(first, rest[:early]...)...); err != nil {
		return err
	}
	if err := l.intake.storeVerdicts(ctx, o.answers); err != nil {
		return err
	}
	if o.lastEvent != 0 && len(o.changes) > 0 {
		l.Log.Info("change accepted", "change", l.core.Catalog.Number(), "changes", len(o.changes))
	}
	if err := l.journal.append(ctx, rest[early:]...); err != nil {
		return err
	}
	return l.tidy(ctx, o.ended)
}
