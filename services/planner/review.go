package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/folder"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/derive/classifiers"
	"github.com/tenderfleet/tender/services/planner/internal/derive/sets"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/promoter"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
	"github.com/tenderfleet/tender/services/planner/internal/standin"
)

var errReviewTooLong = fmt.Errorf("the plan is not made after %s, with the wait for other reviewers' plans", contract.PreviewTime)

// reviews answers reviewers. It takes only copies from the leader's goroutine, so no document of theirs holds up an event.
type reviews struct {
	leader *leader
	counts auth.Reviews
	turns  *semaphore.Weighted
}

func newReviews(l *leader) *reviews {
	return &reviews{leader: l, turns: semaphore.NewWeighted(limits.ReviewsAtOnce)}
}

func (v *reviews) answer(ctx context.Context, query contract.PreviewQuery) (answer contract.Preview, err error) {
	sender := contract.Sender(strings.TrimPrefix(bus.AskedOn(ctx), contract.AskPreview.Subject()+"."))
	if kind := cmp.Or(query.Type, contract.TypeApply); kind != contract.TypeApply && kind != contract.TypeDelete {
		return answer, errors.New("a reviewer may plan only the applying and the deleting of objects")
	}
	end, allowed := v.counts.Begin(sender, time.Now())
	if !allowed {
		return answer, auth.ErrTooManyReviews
	}
	defer end()
	ctx, cancel := context.WithTimeout(ctx, contract.PreviewTime)
	defer cancel()
	if v.turns.Acquire(ctx, 1) != nil {
		return answer, errReviewTooLong
	}
	defer v.turns.Release(1)
	defer func() {
		if recover() != nil {
			v.leader.Log.ErrorContext(ctx, "a reviewer's plan has met a fault in Tender", "stack", string(debug.Stack()))
			answer, err = contract.Preview{}, errors.New("the plan has met a fault in Tender, which the planner's log describes")
		}
	}()
	commit, err := v.leader.readCommit(ctx, query, &api.TokenSpec{Role: api.RoleReviewer})
	if err != nil {
		return answer, err
	}
	r, err := between(ctx, v.leader, func() (*previewer, error) { return v.leader.newReviewer(sender) })
	if err != nil {
		return answer, err
	}
	if err := v.decide(ctx, r, query, commit); err != nil {
		return answer, err
	}
	answer, err = r.answer(ctx, query)
	answer.Review, answer.Unchecked = true, append(answer.Unchecked, r.review.draft.Unchecked...)
	// An object that was not compared is not known to stay as it is.
	answer.Results = slices.DeleteFunc(answer.Results, func(result contract.Result) bool {
		return result.Effect == contract.Unchanged && result.Object.Kind.Confidential()
	})
	return answer, err
}

// newReviewer runs on the leader's goroutine.
func (l *leader) newReviewer(sender contract.Sender) (*previewer, error) {
	// The token may have ended while its plan waited for a turn.
	token := l.core.TokenOf(sender)
	if token == nil || token.Role != api.RoleReviewer {
		return nil, fmt.Errorf("there is no reviewer's token %s", sender)
	}
	if err := token.CheckExpiry(time.Now()); err != nil {
		return nil, err
	}
	r := l.emptyPreviewer()
	r.decrypter = l.masker
	r.review = &review{stored: l.core.Catalog.Clone(), draft: change.Review{StandIn: standin.Entry}, diffs: map[string]string{}}
	r.review.plans = plan.Review{Real: l.core.Fleet.Snapshot(nil), Content: r.content}
	for id, tracked := range l.sources.tracked {
		if tracked.want != nil && !tracked.want.Confidential {
			r.pins[id], r.review.wanted = tracked.pin, append(r.review.wanted, *tracked.want)
		}
	}
	return r, nil
}

// decide judges the change against the stored objects with stand-ins, and plans those objects as its baseline.
func (v *reviews) decide(ctx context.Context, r *previewer, query contract.PreviewQuery, commit *nextCommit) error {
	review := r.review
	standIns := standin.Catalog(review.stored)
	fleet := review.plans.Real.State()
	judge := &core.Core{Catalog: standIns, Facts: fleet, Classifiers: classifiers.New(standIns, fleet), Sets: sets.New(standIns, fleet), Review: &review.draft}
	var accepted *wire.Change
	if commit == nil {
		accepted, r.verdict = judge.Decide(requestOf(query), time.Now())
	} else {
		commit.recognise(ctx, standIns)
		accepted, r.verdict = commit.verdict(judge.Follow(commit.families, time.Now()))
	}
	if accepted == nil {
		return nil
	}
	r.after = standIns.Clone()
	touched, err := r.after.Fold(accepted)
	if err != nil {
		return err
	}
	if added := pairsOf(r.after) - pairsOf(standIns); added > limits.ReviewPairs {
		return fmt.Errorf("the change could add %d units to the fleet, and a reviewer's may add %d", added, limits.ReviewPairs)
	}
	r.unforeseen = classifiers.Unforeseen(r.after, touched, fleet)
	review.resolvers = resolve.NewReview(review.stored, review.wanted, ctx.Err)
	review.resolvers.Masks = r.decryption(r.decrypter)
	r.missing = map[api.Digest]resolve.Want{}
	baseline := review.resolvers.Baseline(standIns, r)
	review.plans.Baseline = review.plans.Real.WithStandIns(standIns, baseline)
	maps.Copy(r.content, baseline.TakeBlobs())
	if commit != nil {
		touched = append(touched, r.takeCommit(commit, standIns, touched)...)
	}
	r.snapshot = review.plans.Baseline.Before(touched, standIns, baseline)
	r.concerned, err = between(ctx, v.leader, func() ([]string, error) { return promoter.Concerned(v.leader.core.Resolver, touched), nil })
	return err
}

// recognise lets a commit pass over the Secrets that it leaves as they are. A stored one has the digest of its document
// with the real values, so its stand-in gets that of the present commit's document as a reviewer reads it.
func (c *nextCommit) recognise(ctx context.Context, standIns *catalog.Catalog) {
	var recognised []*catalog.Entry
	for _, sync := range c.syncs {
		var last *folder.Reading
		for key := range standIns.Synced(api.KeyOf(sync)) {
			if !key.Kind.Confidential() {
				continue
			}
			if last == nil {
				last = c.readFolder(ctx, sync, c.last, c.lastPin.Blob)
			}
			if doc := last.Find(key); doc != nil {
				entry := *standIns.Get(key)
				entry.Synced = new(*entry.Synced)
				entry.Synced.Digest = doc.Digest
				recognised = append(recognised, &entry)
			}
		}
	}
	standIns.FoldEntries(&wire.Change{Number: standIns.Number()}, recognised)
}

// pairsOf is the most units that a catalog can ask for.
func pairsOf(stored *catalog.Catalog) int {
	entries := 0
	count := func(spec *api.ProfileSpec) {
		entries += 1 + len(spec.HelmCharts) + len(spec.PolicyRefs) + len(spec.KustomizationRefs)
	}
	for _, entry := range stored.All(api.KindClusterProfile, api.KindProfile) {
		count(&entry.Object.(*api.Profile).Spec)
	}
	for _, entry := range stored.All(api.KindClusterPromotion) {
		count(&entry.Object.(*api.ClusterPromotion).Spec.ProfileSpec)
	}
	return entries * (stored.Count(api.KindCluster) + stored.Count(api.KindCAPICluster))
}

// review is what a reviewer's plan has beside its previewer. A nil review is an admin's, and has no limits.
type review struct {
	// stored is the real catalog, and wanted has the sources that its objects ask for.
	stored *catalog.Catalog
	wanted []resolve.Want

	draft     change.Review
	resolvers *resolve.Review
	plans     plan.Review

	fetches, fetchedBytes, diffBytes atomic.Int64
	// diffs has each diff once, under mu.
	mu    sync.Mutex
	diffs map[string]string
}

// guard has the planning read revisions as plan.Review says.
func (r *review) guard(config guard.Config, resolver *resolve.Resolver) guard.Config {
	load, loaded := config.Revision, map[api.Digest]*wire.Revision{"": {}}
	r.plans.Load = func(digest api.Digest) *wire.Revision {
		if loaded[digest] == nil {
			loaded[digest] = load(digest)
		}
		return loaded[digest]
	}
	config.Revision = func(digest api.Digest) *wire.Revision { return r.plans.Incomparable(digest, resolver) }
	return config
}

func (r *review) mayFetch() bool {
	return r == nil || r.fetches.Add(1) <= limits.ReviewFetches && r.fetchedBytes.Load() < limits.ReviewFetchedBytes
}

func (r *review) noteFetched(bytes int) {
	if r != nil {
		r.fetchedBytes.Add(int64(bytes))
	}
}

func (r *review) isFull() bool { return r != nil && r.diffBytes.Load() > limits.ReviewDiffBytes }

// keepDiffs has like clusters share their diffs, and counts the rest.
func (r *review) keepDiffs(steps []contract.Step) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, step := range steps {
		for i := range step.Objects {
			message := &step.Objects[i].Message
			if _, seen := r.diffs[*message]; !seen {
				r.diffs[*message] = *message
				r.diffBytes.Add(int64(len(*message)))
			}
			*message = r.diffs[*message]
		}
	}
}
