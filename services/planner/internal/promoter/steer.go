package promoter

import (
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/derive/promotions"
)

// Promote puts in a draft the approval of a gate. Like Abort and Retry it stores only the run, and Revise then follows that.
func Promote(draft *change.Draft, request contract.PromoteRequest, by string) {
	steer(draft, request.Promotion, contract.Promoted, func(run promotions.Run, spec *api.ClusterPromotionSpec, _ time.Time) (promotions.Run, error) {
		if request.Stage == "" || request.Revision == 0 {
			return run, errors.New("can be promoted only with a stage and a revision")
		}
		return promotions.Promote(run, spec, request.Stage, request.Revision, by)
	})
}

// Abort puts in a draft the start of a rollback.
func Abort(draft *change.Draft, request contract.AbortRequest, by string) {
	steer(draft, request.Promotion, contract.Aborted, func(run promotions.Run, _ *api.ClusterPromotionSpec, now time.Time) (promotions.Run, error) {
		return promotions.Abort(run, request.Revision, by, now)
	})
}

func steer(draft *change.Draft, name string, effect contract.Effect, next func(promotions.Run, *api.ClusterPromotionSpec, time.Time) (promotions.Run, error)) {
	key := api.Key{Kind: api.KindClusterPromotion, Name: name}
	promotion := catalog.Lookup[*api.ClusterPromotion](draft.Stored(), key)
	switch {
	case name == "":
		draft.Refuse(api.Key{}, "data.promotion", "is required")
		return
	case draft.RefuseOthers(key):
		return
	case promotion == nil:
		draft.Refuse(key, "", "not found")
		return
	}
	run, err := next(runOf(draft.Stored(), name), &promotion.Spec, draft.Time())
	if err != nil {
		draft.Refuse(key, "", "%v", err)
		return
	}
	putRun(draft, name, run, draft.Time())
	draft.Report(key, effect)
}

// Retry puts in a draft another try of a promotion's failed run, if a scope is that of one of its profiles.
func Retry(draft *change.Draft, scope api.Scope, by string) {
	entry := draft.Stored().Get(scope.Profile)
	if entry == nil || entry.Staged == nil || scope.Cluster != (api.Key{}) || len(draft.Verdict.Problems) > 0 {
		return
	}
	name := entry.Staged.Promotion
	failed := runOf(draft.Stored(), name)
	origin := promotions.Origin{Author: by, Change: draft.Stored().Number() + 1, Trace: failed.Trace}
	if run, retried := promotions.Retry(failed, origin, draft.Time()); retried {
		putRun(draft, name, run, draft.Time())
		draft.Report(api.Key{Kind: api.KindClusterPromotion, Name: name}, contract.Retried)
	}
}
