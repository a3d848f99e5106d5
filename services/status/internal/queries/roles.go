package queries

import (
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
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
