package resolve

import (
	"fmt"

	"github.com/tenderfleet/tender/pkg/api"
)

// noteTenant says in the revision as whom the profile is deployed, or whose roles it holds.
func (r *resolution) noteTenant() {
	entry := r.stored.Get(r.profile)
	r.revision.Tenant = api.TenantOf(entry.Object)
	if entry.Roles != nil {
		r.revision.RolesOf = entry.Roles.Tenant
	}
}

// vetRoles refuses roles from content that a tenant may edit, since the tenant could then grant itself anything.
func (r *resolution) vetRoles(content api.Object) error {
	if owner := api.TenantOf(content); !r.revision.RolesOf.IsZero() && !owner.IsZero() {
		return fmt.Errorf("%s belongs to the tenant %s, and roles are read only from what belongs to the platform", api.KeyOf(content), owner)
	}
	return nil
}
