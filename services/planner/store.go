package planner

import (
	"context"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// smallestLog is how much the changes may weigh before a snapshot is worth it, however small the state.
const smallestLog = 4 << 20

func (t *term) append(ctx context.Context, messages ...bus.Message) (err error) {
	t.last, err = t.bus.Append(ctx, t.last, messages...)
	return err
}

func (t *term) markMessage(ctx context.Context) bus.Message {
	return bus.Compose(ctx, t.bus, wire.MarkSubject, wire.TypeMark, t.mark)
}

// commit stores a change and then takes it in.
func (t *term) commit(ctx context.Context, c *wire.Change) error {
	m := bus.Compose(ctx, t.bus, wire.ChangeSubject(c.Number), wire.TypeChange, c)
	if err := t.append(ctx, m); err != nil {
		return err
	}
	touched, err := t.fold(c, len(m.Data))
	if !c.Snapshot {
		t.fleet.Touch(touched...)
		t.sources.refresh(touched)
	}
	return err
}

func (t *term) fold(c *wire.Change, size int) ([]api.Key, error) {
	if c.Answer.Subject != "" {
		t.answered = c.Answer
	}
	if t.logged += size; c.Snapshot {
		t.logged, t.snapshot = 0, size
	}
	return t.stored.Fold(c)
}

// replan publishes the plans that have changed, after the content that they name and before the mark.
func (t *term) replan(ctx context.Context, cause wire.ChangeNumber) error {
	updates := t.fleet.Replan(time.Now(), t.mark.Epoch, cause)
	if err := t.storeBlobs(ctx); err != nil {
		return err
	}
	var messages []bus.Message
	for _, update := range updates {
		messages = append(messages, t.planMessages(ctx, update)...)
	}
	for _, id := range t.sources.sweep(func(id wire.Digest) bool { return t.resolver.InUse(resolve.SourceKey(id)) }) {
		messages = append(messages, bus.Compose(ctx, t.bus, wire.SourceSubject(id), wire.TypeSource, wire.Source{ID: id, Gone: true}).Farewell())
	}
	if needs, fresh := t.resolver.Needs(); fresh && !slices.Equal(needs, t.needs.Keys) {
		t.needs.Keys = needs
		messages = append(messages, bus.Compose(ctx, t.bus, wire.NeedsSubject, wire.TypeNeeds, t.needs))
	}
	if t.mark.Change < t.stored.Number() {
		t.mark.Change = t.stored.Number()
		messages = append(messages, t.markMessage(ctx))
	}
	if err := t.append(ctx, messages...); err != nil {
		return err
	}
	return t.tidy(ctx, updates)
}

func (t *term) storeBlobs(ctx context.Context) error {
	var fresh [][]byte
	for digest, data := range t.resolver.TakeBlobs() {
		if !t.blobs[digest] {
			t.blobs[digest], fresh = true, append(fresh, data)
		}
	}
	return t.bus.PutBlobs(ctx, fresh...)
}

// planMessages also tells the shard that a cluster leaves.
func (t *term) planMessages(ctx context.Context, update plan.Update) (messages []bus.Message) {
	p := update.Plan
	if last := update.Previous; last != nil && last.Shard != p.Shard {
		messages = append(messages, bus.Compose(ctx, t.bus, wire.PlanSubject(last.Shard, p.Cluster), wire.TypePlan, p).Farewell())
	}
	m := bus.Compose(ctx, t.bus, wire.PlanSubject(p.Shard, p.Cluster), wire.TypePlan, p)
	if p.Gone {
		m = m.Farewell()
	}
	return append(messages, m)
}

// tidy drops the annotations of summaries that have ended, and folds a long log of changes into one.
func (t *term) tidy(ctx context.Context, updates []plan.Update) error {
	draft := change.New(&t.stored, time.Now())
	for _, update := range updates {
		if update.Previous == nil {
			continue
		}
		for _, job := range update.Previous.Jobs {
			if key := catalog.SummaryKey(job.Profile, update.Plan.Cluster); t.stored.Get(key) != nil && !t.fleet.HasSummary(key) {
				draft.Forget(key)
			}
		}
	}
	next, _ := draft.Finish()
	if next == nil && t.logged > max(smallestLog, 2*t.snapshot) {
		next = &wire.Change{Number: t.stored.Number() + 1, Time: time.Now().UTC(), Snapshot: true, Notes: t.stored.Notes(), Answer: t.answered}
		for _, key := range t.stored.Keys() {
			next.Put = append(next.Put, t.stored.Get(key).Record())
		}
	}
	if next == nil {
		return nil
	}
	if err := t.commit(ctx, next); err != nil {
		return err
	}
	sequence := t.last
	// The mark must follow the snapshot before the older changes go: a reader checks it against what it has read.
	if err := t.replan(ctx, 0); err != nil || !next.Snapshot {
		return err
	}
	return t.bus.Purge(ctx, bus.Desired, wire.AllChanges, sequence)
}
