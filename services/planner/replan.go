package planner

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// replan puts the plans that have changed in the outbox. The change that led to this may be nil.
func (t *term) replan(ctx context.Context, c *wire.Change) plan.Withdrawal {
	var cause plan.Cause
	if c != nil {
		cause = plan.Cause{Change: c.Number, Trace: telemetry.Traceparent(ctx), Approves: c.Steering.Approves, DeletesVolumes: c.Steering.DeletesVolumes}
	}
	t.sources.asking = trace.SpanContextFromContext(ctx)
	_, span := telemetry.Step(ctx, "plan")
	updates, withdrawal := t.fleet.Replan(time.Now(), t.mark.Epoch, cause)
	span.SetAttributes(attribute.Int("tender.clusters", len(updates)))
	defer span.End(nil)
	if withdrawal.Held {
		t.Log.WarnContext(ctx, "removals are held until `tender approve`", "change", t.stored.Number(), "clusters", withdrawal.Clusters)
	}
	for _, update := range updates {
		t.outbox.derived = append(t.outbox.derived, t.planMessages(ctx, update)...)
		if update.Previous == nil || t.stored.Count(api.KindClusterSummary) == 0 {
			continue
		}
		for _, job := range update.Previous.Jobs {
			if key := catalog.SummaryKey(job.Profile, update.Plan.Cluster); t.stored.Get(key) != nil {
				t.outbox.ended = append(t.outbox.ended, key)
			}
		}
	}
	return withdrawal
}

// settle replans for a cause that is no user's change.
func (t *term) settle(ctx context.Context) error {
	t.replan(ctx, nil)
	return t.flush(ctx)
}

// planMessages also tells the shard that a cluster leaves.
func (t *term) planMessages(ctx context.Context, update plan.Update) (messages []bus.Message) {
	p := update.Plan
	if last := update.Previous; last != nil && last.Shard != p.Shard {
		messages = append(messages, bus.Compose(ctx, t.bus, wire.PlanSubject(last.Shard, p.Cluster), wire.TypePlan, p).WithTTL())
	}
	m := bus.Compose(ctx, t.bus, wire.PlanSubject(p.Shard, p.Cluster), wire.TypePlan, p)
	if p.Gone {
		m = m.WithTTL()
	}
	return append(messages, m)
}

// closingMessages follow the plans.
func (t *term) closingMessages(ctx context.Context) (messages []bus.Message) {
	for _, id := range t.sources.sweep(func(id api.Digest) bool { return t.resolver.InUse(resolve.SourceKey(id)) }) {
		messages = append(messages, bus.Compose(ctx, t.bus, wire.SourceSubject(id), wire.TypeSource, wire.Source{ID: id, Gone: true}).WithTTL())
	}
	if needs, fresh := t.resolver.Needs(); fresh && !slices.Equal(needs, t.needs.Keys) {
		t.needs.Keys = needs
		messages = append(messages, bus.Compose(ctx, t.bus, wire.NeedsSubject, wire.TypeNeeds, t.needs))
	}
	if fetching := t.sources.awaited(); t.mark.Change < t.stored.Number() || !slices.Equal(fetching, t.mark.Fetching) {
		t.mark.Change, t.mark.Fetching = t.stored.Number(), fetching
		messages = append(messages, t.markMessage(ctx))
	}
	return messages
}

// listTokens goes with the change itself, so that a revocation is in force before its verdict is out.
func (t *term) listTokens(ctx context.Context) {
	tokens := wire.Tokens{Items: map[contract.Sender]api.TokenSpec{}}
	for key, entry := range t.stored.All(api.KindToken) {
		tokens.Items[contract.Sender(key.Name)] = entry.Object.(*api.Token).Spec
	}
	t.outbox.record(bus.Compose(ctx, t.bus, wire.TokensSubject, wire.TypeTokens, tokens))
}

// tidy drops the annotations of summaries that have ended, and then compacts the log if it is time.
func (t *term) tidy(ctx context.Context, summaries []api.Key) error {
	draft := change.New(&t.stored, time.Now())
	for _, key := range summaries {
		if !t.fleet.HasSummary(key) {
			draft.Forget(key)
		}
	}
	forgotten, _ := draft.Finish()
	if forgotten == nil {
		return t.compact(ctx)
	}
	if err := t.commit(ctx, forgotten); err != nil {
		return err
	}
	return t.settle(ctx)
}
