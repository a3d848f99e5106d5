package planner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/derive/classifiers"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/promoter"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// previewer plans one change on copies, away from the leader's goroutine. It stores nothing.
type previewer struct {
	*trees
	bus       *bus.Bus
	sources   *sources
	cache     *blob.Cache[*wire.Revision]
	limit     int
	decrypter resolve.Decrypter
	// tenant is who asks, or zero.
	tenant api.Tenant
	// review is nil unless the plan is a reviewer's.
	review *review
	// commit is nil for an event's plan. commitPin is then what its sources give, and files lists those that it changes.
	commit    *nextCommit
	commitPin wire.Source
	files     []string

	verdict  contract.Verdict
	after    *catalog.Catalog
	snapshot plan.Snapshot
	changed  []contract.ChangedRelease
	// unforeseen has the classifiers whose answers only the clusters can give, once the change is stored.
	unforeseen []contract.Problem
	// concerned names the promotions that the change may revise, and promotions is what the last planning made of them.
	concerned  []string
	promotions []contract.PromotionPreview

	pins map[api.Digest]*wire.Source
	// missing has the sources that the last planning asked for and that have no pin.
	missing map[api.Digest]resolve.Want
	// content is what the plans name and the store may lack.
	content map[api.Digest][]byte
}

func (l *leader) preview(ctx context.Context, asker api.Tenant, query contract.PreviewQuery) (contract.Preview, error) {
	ctx, cancel := context.WithTimeout(ctx, contract.PreviewTime)
	defer cancel()
	release, err := l.planTurns.take(ctx, asker)
	if err != nil {
		return contract.Preview{}, err
	}
	defer release()
	token := &api.TokenSpec{Role: api.RoleAdmin}
	if !asker.IsZero() {
		token = &api.TokenSpec{Role: api.RoleTenant, Tenant: asker}
	}
	commit, err := l.readCommit(ctx, query, token)
	if err != nil {
		return contract.Preview{}, err
	}
	r, err := between(ctx, l, func() (*previewer, error) { return l.newPreviewer(ctx, token, query, commit) })
	if err != nil {
		return contract.Preview{}, err
	}
	return r.answer(ctx, query)
}

// answer plans the change that the previewer has decided on.
func (r *previewer) answer(ctx context.Context, query contract.PreviewQuery) (contract.Preview, error) {
	answer := contract.Preview{Results: r.verdict.Results, Problems: r.verdict.Problems, Warnings: r.verdict.Warnings}
	if r.after == nil {
		answer.Changed = leftChanged(r.changed, answer)
		return answer, nil
	}
	dryRuns := query.Diffs || query.Deletions
	planned, err := r.plan(ctx, dryRuns)
	if err != nil {
		return answer, err
	}
	groups := make([]contract.PreviewGroup, len(planned.Clusters))
	for i, p := range planned.Clusters {
		if r.review != nil {
			r.review.plans.Prepare(&planned.Clusters[i])
		}
		groups[i] = contract.PreviewGroup{Clusters: []api.Key{p.Plan.Cluster}, Steps: p.Steps, Note: p.Plan.Paused}
		if p.Plan.Gone {
			groups[i].Note = "forgotten; nothing is uninstalled"
		}
	}
	if dryRuns {
		err = r.runDry(ctx, planned.Clusters, groups, query.Diffs)
	}
	if r.commit != nil {
		answer.Files, answer.Unchecked = r.files, r.commit.unchecked
	}
	answer.Unchecked = slices.Concat(answer.Unchecked, r.unforeseen)
	if r.commit != nil && query.Diffs {
		groups = withoutIdleSteps(groups)
	}
	decision := planned.Decision()
	answer.Losing, answer.AwaitsApproval = decision.Clusters, decision.AwaitsApproval
	answer.Groups, answer.Diffs = gather(groups)
	answer.Turns, answer.Promotions = planned.Turns, r.promotions
	r.hideOthers(&answer)
	answer.Changed = leftChanged(r.changed, answer)
	return answer, err
}

// leftChanged returns those of the changed releases whose profile the preview names, and for which it has no step.
func leftChanged(changed []contract.ChangedRelease, answer contract.Preview) []contract.ChangedRelease {
	return slices.DeleteFunc(changed, func(release contract.ChangedRelease) bool {
		named := slices.ContainsFunc(answer.Results, func(result contract.Result) bool { return result.Object == release.Profile })
		return !named || slices.ContainsFunc(answer.Groups, func(group contract.PreviewGroup) bool {
			writes := func(step contract.Step) bool { return step.Profile == release.Profile && step.Unit == release.Unit }
			return slices.ContainsFunc(group.Steps, writes) && slices.Contains(group.Clusters, release.Cluster)
		})
	})
}

// requestOf makes an admin's event of a query.
func requestOf(query contract.PreviewQuery) core.Request {
	e := event.New()
	e.SetType(string(cmp.Or(query.Type, contract.TypeApply)))
	e.SetSource("/tender/plan")
	e.SetExtension(contract.ExtensionPrune, query.Prune)
	e.SetExtension(contract.ExtensionForce, query.Force)
	e.SetExtension(contract.ExtensionWithObjects, query.WithObjects)
	e.DataEncoded = []byte(query.Data)
	return core.Request{Event: &e, Token: &api.TokenSpec{Role: api.RoleAdmin}, Preview: true}
}

// emptyPreviewer runs on the leader's goroutine.
func (l *leader) emptyPreviewer() *previewer {
	r := &previewer{
		bus: l.bus, sources: l.sources, cache: l.revisions.cache, limit: *l.RemovalLimit, decrypter: l.decrypter,
		changed: l.core.Fleet.State.Changed(), pins: map[api.Digest]*wire.Source{}, content: map[api.Digest][]byte{},
	}
	r.trees = &trees{get: r.blob, unpacked: l.sources.unpacked}
	return r
}

// newPreviewer runs on the leader's goroutine. The commit is nil for an event.
func (l *leader) newPreviewer(ctx context.Context, token *api.TokenSpec, query contract.PreviewQuery, commit *nextCommit) (*previewer, error) {
	r := l.emptyPreviewer()
	r.tenant = token.Tenant
	var accepted *wire.Change
	if commit == nil {
		request := requestOf(query)
		request.Token = token
		accepted, r.verdict = l.decide(ctx, request)
	} else {
		accepted, r.verdict = commit.verdict(l.decideCommit(ctx, commit.families))
	}
	if accepted == nil {
		return r, nil
	}
	r.after = l.core.Catalog.Clone()
	touched, err := r.after.Fold(accepted)
	r.unforeseen = classifiers.Unforeseen(r.after, touched, l.core.Facts)
	for id, tracked := range l.sources.tracked {
		r.pins[id] = tracked.pin
	}
	if commit != nil {
		touched = append(touched, r.takeCommit(commit, l.core.Catalog, touched)...)
	}
	r.snapshot, r.concerned = l.core.Fleet.Snapshot(touched), promoter.Concerned(l.core.Resolver, touched)
	r.snapshot.Tenant = r.tenant
	return r, err
}

// Want implements resolve.Pins.
func (r *previewer) Want(want resolve.Want) *wire.Source {
	id := want.ID()
	if r.pins[id] == nil && r.commit.follows(want) {
		r.pinCommit(want)
	}
	if r.pins[id] == nil && !want.Suspended {
		r.missing[id] = want
	}
	return r.pins[id]
}

// plan plans, and with fetch plans again for as long as that shows sources to fetch: a chart may lie in a tree.
func (r *previewer) plan(ctx context.Context, fetch bool) (plan.Preview, error) {
	for {
		r.missing = map[api.Digest]resolve.Want{}
		after := r.after
		if r.concerned != nil {
			after = after.Clone() // A fetch may give the promotions other revisions.
		}
		resolver := r.newResolver(after)
		promotions, touched, err := promoter.Preview(after, resolver, func(id api.Digest) *wire.Source { return r.pins[id] }, r.concerned, time.Now())
		if err != nil {
			return plan.Preview{}, err
		}
		r.promotions = promotions
		known := &revisions{resolver: resolver, cache: r.cache, unstored: r.content}
		config := known.guardConfig(ctx, r.limit)
		if r.review != nil {
			config = r.review.guard(config, resolver)
		}
		planned := r.snapshot.Touching(touched).Preview(after, resolver, config, time.Now())
		if r.review != nil && ctx.Err() != nil {
			return plan.Preview{}, errReviewTooLong
		}
		if failure := cmp.Or(known.failure, r.failure); failure != nil || len(r.missing) == 0 || !fetch {
			maps.Copy(r.content, resolver.TakeBlobs())
			return planned, failure
		}
		maps.Copy(r.pins, r.sources.fetchAll(ctx, r.missing, r.content, r.bus.Blob, r.review))
	}
}

func (r *previewer) newResolver(stored *catalog.Catalog) *resolve.Resolver {
	if r.review != nil {
		return r.review.resolvers.Resolver(stored, r)
	}
	resolver := resolve.New(stored, r)
	resolver.Decryption = r.decryption(r.decrypter)
	return resolver
}

func (r *previewer) blob(ctx context.Context, digest api.Digest) ([]byte, error) {
	if data := r.content[digest]; data != nil {
		return data, nil
	}
	return r.bus.Blob(ctx, digest)
}
