package resolve

// noteRoles says in the revision whose roles the profile holds, if any.
func (r *resolution) noteRoles() {
	entry := r.stored.Get(r.profile)
	if entry.Roles != nil {
		r.revision.RolesOf = entry.Roles.Tenant
	}
}
