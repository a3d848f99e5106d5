package core

import (
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

// deployedFor says whose jobs a profile has, if it has any.
func (c *Core) deployedFor(profile api.Key) (owner api.Tenant, deployed bool) {
	if c.Fleet == nil || c.Fleet.State.Spreads[profile] == nil {
		return owner, false
	}
	for cluster := range c.Fleet.State.Spreads[profile].Clusters() {
		if job := c.Fleet.State.Job(profile, cluster); job != nil {
			return job.Tenant, true
		}
	}
	return owner, false
}

// isWithinShare refuses a tenant's scope that names another's profile or cluster, in the words for one that does not exist.
func (c *Core) isWithinShare(draft *change.Draft, scope api.Scope) bool {
	tenant, none := draft.Tenant(), api.Key{}
	owner := tenancy.Owner(c.Catalog, scope.Profile)
	if c.Catalog.Get(scope.Profile) == nil {
		owner, _ = c.deployedFor(scope.Profile)
	}
	switch {
	case scope.Profile != none && (owner != tenant || !scope.Profile.Kind.IsProfile()):
		draft.Forbid(scope.Profile, "is no profile of tenant %s", tenant)
	case scope.Cluster != none && !c.hasCluster(tenant, scope.Cluster):
		draft.Forbid(scope.Cluster, "is no cluster of tenant %s", tenant)
	default:
		return true
	}
	return false
}

// hasCluster reports whether a tenant has rights on a cluster, or still has add-ons there.
func (c *Core) hasCluster(tenant api.Tenant, key api.Key) bool {
	cluster := catalog.Lookup[*api.Cluster](c.Catalog, key)
	if cluster == nil {
		return false
	}
	if plan := c.Fleet.State.Plans[key]; plan != nil {
		for i := range plan.Jobs {
			if plan.Jobs[i].Tenant == tenant {
				return true
			}
		}
	}
	return tenancy.ShareOf(c.Catalog, tenant).Reaches(cluster)
}

// ownPairs keeps, for a tenant's event, the pairs of that tenant's profiles.
func (c *Core) ownPairs(draft *change.Draft, pairs []api.Scope) []api.Scope {
	if draft.Tenant().IsZero() {
		return pairs
	}
	return slices.DeleteFunc(pairs, func(pair api.Scope) bool {
		job := c.Fleet.State.Job(pair.Profile, pair.Cluster)
		return job == nil || job.Tenant != draft.Tenant()
	})
}
