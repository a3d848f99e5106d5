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
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/promoter"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// replan puts the plans that have changed in the outbox, and the steps of promotions that follow.
func (l *leader) replan(ctx context.Context, cause guard.Cause) (guard.Decision, error) {
	if cause.Change != 0 {
		cause.Trace = telemetry.Traceparent(ctx)
	}
	l.sources.asking = trace.SpanContextFromContext(ctx)
	// A step, and the plans that follow from it, continue the trace of its run.
	within := func(traceparent string) context.Context {
		if traceparent == "" || traceparent == cause.Trace {
			return ctx
		}
		return telemetry.Continue(ctx, telemetry.Parse(traceparent, ""))
	}
	return l.core.Settle(cause, core.Rounds{
		Now:    time.Now,
		Trace:  func() string { return telemetry.Traceparent(telemetry.WithTrace(ctx)) },
		Commit: func(step *promoter.Step) error { return l.commit(within(step.Trace), step.Change) },
		Replan: func(round guard.Cause) guard.Decision { return l.planRound(within(round.Trace), round) },
	})
}

func (l *leader) planRound(ctx context.Context, cause guard.Cause) guard.Decision {
	l.sources.asking = trace.SpanContextFromContext(ctx)
	_, span := telemetry.Step(ctx, "plan")
	updates, decision := l.core.Fleet.Replan(time.Now(), l.journal.mark.Epoch, cause)
	span.SetAttributes(attribute.Int("tender.clusters", len(updates)))
	defer span.End(nil)
	if decision.AwaitsApproval {
		l.Log.WarnContext(ctx, "removals are held until `tender approve`", "change", l.core.Catalog.Number(), "clusters", decision.Clusters)
	}
	for _, update := range updates {
		messages, list := l.journal.planMessages(ctx, update)
		l.outbox.addPlan(messages, update.Plan.List, list)
		if update.Previous == nil || l.core.Catalog.Count(api.KindClusterSummary) == 0 {
			continue
		}
		for _, job := range update.Previous.Jobs {
			if key := catalog.SummaryKey(job.Profile, update.Plan.Cluster); l.core.Catalog.Get(key) != nil {
				l.outbox.ended = append(l.outbox.ended, key)
			}
		}
	}
	return decision
}

// settle replans for a cause that is no user's change.
func (l *leader) settle(ctx context.Context) error {
	if _, err := l.replan(ctx, guard.Cause{}); err != nil {
		return err
	}
	return l.flush(ctx)
}

// closingMessages follow the plans.
func (l *leader) closingMessages(ctx context.Context) (messages []bus.Message) {
	l.syncs.track(l.core, l.sources)
	for _, id := range l.sources.sweep(func(id api.Digest) bool { return l.core.Resolver.InUse(resolve.SourceKey(id)) }) {
		messages = append(messages, bus.Compose(ctx, l.bus, wire.SourceSubject(id), wire.TypeSource, wire.Source{ID: id, Gone: true}).WithTTL())
	}
	if needs, fresh := l.core.Resolver.Needs(); fresh && !slices.Equal(needs, l.journal.needs.Keys) {
		l.journal.needs.Keys = needs
		messages = append(messages, bus.Compose(ctx, l.bus, wire.NeedsSubject, wire.TypeNeeds, l.journal.needs))
	}
	if fetching := l.sources.awaited(l.syncs.unjudged()); l.journal.mark.Change < l.core.Catalog.Number() || !slices.Equal(fetching, l.journal.mark.Fetching) {
		l.journal.mark.Change, l.journal.mark.Fetching = l.core.Catalog.Number(), fetching
		messages = append(messages, l.journal.markMessage(ctx))
	}
	return messages
}

func isCredential(key api.Key) bool {
	return key.Kind == api.KindToken || key.Kind == api.KindSession || key.Kind == api.KindIdentityProvider
}

// listTokens goes with the change itself, so that a revocation is in force before its verdict is out.
func (l *leader) listTokens(ctx context.Context) {
	tokens := wire.Tokens{Items: map[contract.Sender]api.TokenSpec{}, Providers: map[string]api.IdentityProviderSpec{}}
	for key := range l.core.Catalog.All(api.KindToken, api.KindSession) {
		tokens.Items[contract.Sender(key.Name)] = *l.core.Catalog.Token(contract.Sender(key.Name))
	}
	for key, entry := range l.core.Catalog.All(api.KindIdentityProvider) {
		tokens.Providers[key.Name] = entry.Object.(*api.IdentityProvider).Spec
	}
	l.outbox.record(bus.Compose(ctx, l.bus, wire.TokensSubject, wire.TypeTokens, tokens))
}

// tidy drops the annotations of summaries that have ended, and then compacts the log if it is time.
func (l *leader) tidy(ctx context.Context, summaries []api.Key) error {
	forgotten := l.core.ForgetSummaries(summaries, time.Now())
	if forgotten == nil {
		return l.journal.compact(ctx, l.core.Catalog, l.collector)
	}
	if err := l.commit(ctx, forgotten); err != nil {
		return err
	}
	return l.settle(ctx)
}
