package queries

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// addRoles covers the profiles of the RoleRequests that are named, and those that such a request has had until lately.
func (s *scope) addRoles(named []api.Key) {
	for _, request := range named {
		if request.Kind != api.KindRoleRequest {
			continue
		}
		for key, profile := range s.fleet.Totals.Profiles {
			for c := range profile.Positions {
				if tenant := profile.Cell(c).Job.RolesOf; !tenant.IsZero() && key == catalog.RolesProfileOf(request.Name, tenant) {
					s.named[key] = true
				}
				break // The profile's jobs all have the same.
			}
		}
	}
}

// roleless stands in for a tenant's units that wait for a RoleRequest, since its view lacks the clusters that they are on.
// It does not go by those clusters, or the tenant could learn from it that they exist, and their labels.
func (s *scope) roleless() (lines []line) {
	if s.fleet.Tenant.IsZero() {
		return nil
	}
	stored := &s.fleet.Desired.Catalog
	share := tenancy.ShareOf(stored, s.fleet.Tenant)
	var profiles []api.Key
	for key := range stored.All(api.KindClusterProfile, api.KindProfile) {
		if len(s.named) == 0 || s.named[key] {
			profiles = append(profiles, key)
		}
	}
	for _, key := range fold.SortedKeys(profiles) {
		if wait := cmp.Or(share.Wait(), waitForNamedCluster(stored, key)); wait != "" {
			blocked := api.UnitStatus{State: api.StateBlocked, Message: key.String() + " " + wait}
			lines = append(lines, line{fold.UrgencyNote, contract.Outstanding{Unit: blocked}})
		}
	}
	return lines
}

// waitForNamedCluster tells of the first of a profile's clusterRefs that a tenant's view lacks, or is empty.
func waitForNamedCluster(seen *catalog.Catalog, profile api.Key) string {
	named := catalog.NewProfile(seen.Get(profile)).Named
	for _, cluster := range fold.SortedKeys(slices.Collect(maps.Keys(named))) {
		if seen.Get(cluster) == nil {
			return "names " + cluster.String() + ", which no RoleRequest gives the tenant"
		}
	}
	return ""
}
