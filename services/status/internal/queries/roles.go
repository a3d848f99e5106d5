package queries

import (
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

// roleless stands in for the Blocked units of a tenant that has no RoleRequest, whose view lacks the clusters that they are on.
// It does not go by those clusters, or the tenant could learn their labels from it.
func (s *scope) roleless() (lines []line) {
	stored := &s.fleet.Desired.Catalog
	wait := tenancy.ShareOf(stored, s.fleet.Tenant).Wait()
	if wait == "" {
		return nil
	}
	var profiles []api.Key
	for key := range stored.All(api.KindClusterProfile, api.KindProfile) {
		if len(s.named) == 0 || s.named[key] {
			profiles = append(profiles, key)
		}
	}
	for _, key := range fold.SortedKeys(profiles) {
		blocked := api.UnitStatus{State: api.StateBlocked, Message: key.String() + " " + wait}
		lines = append(lines, line{fold.UrgencyNote, contract.Outstanding{Unit: blocked}})
	}
	return lines
}
