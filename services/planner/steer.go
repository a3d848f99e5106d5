package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/history"
)

// known refuses a scope with a name that Tender has never heard, which would otherwise seem to have worked.
func (t *term) known(draft *change.Draft, scope api.Scope) bool {
	switch none := (api.Key{}); {
	case scope.Profile != none && !t.fleet.Knows(scope.Profile):
		draft.Refuse(scope.Profile, "", "is no profile that Tender has")
	case scope.Cluster != none && catalog.Lookup[*api.Cluster](&t.stored, scope.Cluster) == nil:
		draft.Refuse(scope.Cluster, "", "is no cluster that Tender has")
	default:
		return true
	}
	return false
}

func (t *term) retry(draft *change.Draft, scope api.Scope) {
	if !t.known(draft, scope) {
		return
	}
	failing := t.fleet.Failing(scope)
	var results []contract.Result
	for _, each := range failing {
		key := each.Cluster
		if each.Profile != (api.Key{}) {
			key = catalog.SummaryKey(each.Profile, each.Cluster)
		}
		results = append(results, contract.Result{Object: key, Effect: contract.Retried})
	}
	draft.Steer(wire.Steering{Retry: failing}, results)
}

func (t *term) redeploy(draft *change.Draft, scope api.Scope) {
	if !t.known(draft, scope) {
		return
	}
	pairs := t.fleet.Deploying(scope)
	var results []contract.Result
	for _, pair := range pairs {
		results = append(results, contract.Result{Object: catalog.SummaryKey(pair.Profile, pair.Cluster), Effect: contract.Redeployed})
	}
	draft.Steer(wire.Steering{Redeploy: pairs}, results)
}

func (t *term) approve(draft *change.Draft, approval contract.Approval) {
	if !t.known(draft, approval.Scope) {
		return
	}
	grants := t.fleet.Grants(approval)
	if approval.Volumes != nil {
		var results []contract.Result
		for _, grant := range grants {
			results = append(results, contract.Result{Object: grant.Profile, Effect: contract.Approved})
		}
		draft.Steer(wire.Steering{Grants: grants}, results)
		return
	}
	removals := t.fleet.Removals(approval)
	// The list grows with no new change, as one cluster after another asks, or is compared with a backup.
	if approval.Clusters != 0 && removals.Clusters > approval.Clusters {
		draft.Refuse(api.Key{}, "", "%d clusters wait by now, and the approval is for %d; look again", removals.Clusters, approval.Clusters)
		return
	}
	var results []contract.Result
	for _, removal := range removals.Items {
		results = append(results, contract.Result{Object: removal.Profile, Effect: contract.Approved})
	}
	approval.Through = removals.Through
	draft.Steer(wire.Steering{Approval: &approval, Grants: grants}, results)
}

func (t *term) rollback(ctx context.Context, draft *change.Draft, request contract.RollbackRequest) {
	earlier, content, err := t.books.Back(request, t.blobsIn(ctx))
	if err != nil && !errors.As(err, new(history.Refused)) {
		err = fmt.Errorf("cannot be rolled back: %w", err)
	}
	if err = cmp.Or(t.books.Revivable(request.Profile), err); err != nil {
		draft.Refuse(request.Profile, "", "%v", err)
		return
	}
	draft.Rollback(earlier, content)
}

func (t *term) blobsIn(ctx context.Context) history.Blobs {
	return func(digest api.Digest) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return t.bus.Blob(ctx, digest)
	}
}
