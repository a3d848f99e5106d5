package core

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/history"
)

// isKnown refuses a scope with a name that Tender does not have, which would otherwise seem to have worked.
func (c *Core) isKnown(draft *change.Draft, scope api.Scope) bool {
	if !draft.Tenant().IsZero() {
		return c.isWithinShare(draft, scope)
	}
	stored := scope.Profile.Kind.IsProfile() && c.Catalog.Get(scope.Profile) != nil
	switch none := (api.Key{}); {
	case scope.Profile != none && !stored && c.Fleet.State.Spreads[scope.Profile] == nil:
		draft.Refuse(scope.Profile, "", "is no profile that Tender has")
	case scope.Cluster != none && catalog.Lookup[*api.Cluster](c.Catalog, scope.Cluster) == nil:
		draft.Refuse(scope.Cluster, "", "is no cluster that Tender has")
	default:
		return true
	}
	return false
}

func (c *Core) retry(draft *change.Draft, scope api.Scope) {
	if !c.isKnown(draft, scope) {
		return
	}
	failing := c.ownPairs(draft, c.Fleet.State.Failing(scope))
	var results []contract.Result
	for _, each := range failing {
		key := each.Cluster
		if each.Profile != (api.Key{}) {
			key = catalog.SummaryKey(each.Profile, each.Cluster)
		}
		results = append(results, contract.Result{Object: key, Effect: contract.Retried})
	}
	steering := wire.Steering{Retry: failing}
	if scope == (api.Scope{}) {
		steering.RetrySyncs = c.stalledSyncs(draft.Tenant())
	}
	for _, key := range steering.RetrySyncs {
		results = append(results, contract.Result{Object: key, Effect: contract.Retried})
	}
	draft.Steer(steering, results)
}

func (c *Core) redeploy(draft *change.Draft, scope api.Scope) {
	if !c.isKnown(draft, scope) {
		return
	}
	pairs := c.ownPairs(draft, c.Fleet.State.Deploying(scope))
	var results []contract.Result
	for _, pair := range pairs {
		results = append(results, contract.Result{Object: catalog.SummaryKey(pair.Profile, pair.Cluster), Effect: contract.Redeployed})
	}
	draft.Steer(wire.Steering{Redeploy: pairs}, results)
}

func (c *Core) approve(draft *change.Draft, approval contract.Approval) {
	if !c.isKnown(draft, approval.Scope) {
		return
	}
	approval.Tenant = cmp.Or(draft.Tenant(), approval.Tenant)
	grants := c.Fleet.Guard.Grants(approval)
	var results []contract.Result
	if approval.Volumes != nil {
		for _, grant := range grants {
			results = append(results, contract.Result{Object: grant.Profile, Effect: contract.Approved})
		}
		draft.Steer(wire.Steering{Grants: grants}, results)
		return
	}
	removals := c.Fleet.Guard.Removals(approval)
	// The list grows with no new change, as one cluster after another asks, or is compared with a backup.
	if approval.Clusters != 0 && removals.Clusters > approval.Clusters {
		draft.Refuse(api.Key{}, "", "%d clusters wait by now, and the approval is for %d; look again", removals.Clusters, approval.Clusters)
		return
	}
	for _, removal := range removals.Items {
		results = append(results, contract.Result{Object: removal.Profile, Effect: contract.Approved})
	}
	approval.Through = removals.Through
	draft.Steer(wire.Steering{Approval: &approval, Grants: grants}, results)
}

func (c *Core) rollback(draft *change.Draft, request contract.RollbackRequest) {
	if c.Catalog.Get(request.Profile) != nil && draft.RefuseOthers(request.Profile) || draft.RefuseStaged(request.Profile) {
		return
	}
	histories := c.Histories.For(draft.Tenant(), request.Profile)
	earlier, content, err := histories.Back(request, c.blobs)
	if err != nil && !errors.As(err, new(history.Refused)) {
		err = fmt.Errorf("cannot be rolled back: %w", err)
	}
	err = cmp.Or(histories.CheckOwner(request.Profile), err)
	if err != nil {
		draft.Refuse(request.Profile, "", "%v", err)
		return
	}
	draft.Rollback(earlier, content)
}
