package progress

import (
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
)

// A tenant's jobs begin after the jobs that have its roles, and leave before them. Roles that are leaving serve only for
// removals, so the tenant deploys nothing until they have gone.

// Roles says where a tenant's roles stand on a cluster.
type Roles struct {
	// Requested says that a RoleRequest of the tenant selects the cluster.
	Requested bool
	// Awaited is the first profile of roles that is not as wanted yet, if there is one. Leaving says that it is to go.
	Awaited api.Key
	Leaving bool
}

// InPlace reports whether the tenant has the rights that are requested, and no others.
func (r Roles) InPlace() bool { return r.Requested && r.Awaited == api.Key{} }

// NoRoleRequest is why a tenant gets nothing on a cluster.
func NoRoleRequest(tenant api.Tenant) string {
	return "no RoleRequest gives the tenant " + tenant.String() + " rights on this cluster"
}

// HasRoles reports whether any tenant has roles on the cluster.
func (a *Assessor) HasRoles() bool { return len(a.graph.roles) > 0 }

// Roles is as of the last Update.
func (a *Assessor) Roles(tenant api.Tenant) (roles Roles) {
	for _, at := range a.graph.roles {
		job := &a.graph.jobs[at]
		if job.RolesOf != tenant {
			continue
		}
		roles.Requested = roles.Requested || !job.IsLeaving()
		// In DryRun, which is for a preflight, the tenant has the roles that Sveltos has given it.
		awaited := job.IsLeaving() || !a.standings[at].ready && !job.DryRun
		if awaited && roles.Awaited == (api.Key{}) {
			roles.Awaited, roles.Leaving = job.Profile, job.IsLeaving()
		}
	}
	return roles
}

// awaitRoles sets the WaitsFor and LacksRoles of a pair that stays, and returns the gate that says so.
func (a *Assessor) awaitRoles(pair *Pair) gate {
	tenant := pair.Job.Tenant
	if tenant.IsZero() {
		return gate{}
	}
	roles := a.Roles(tenant)
	switch {
	case roles.InPlace():
		return gate{}
	case !roles.Requested:
		pair.LacksRoles = true
		return blocked("waits for a RoleRequest: %s", NoRoleRequest(tenant))
	}
	pair.WaitsFor = roles.Awaited
	if roles.Leaving {
		return blocked("waits until the roles that the tenant %s has lost are removed, by %s", tenant, roles.Awaited)
	}
	return blocked("waits for the roles of the tenant %s, in %s", tenant, roles.Awaited)
}

// rolesNeededBy returns a tenant's profile that keeps leaving roles on the cluster: one that is leaving too or, if they
// are the tenant's last roles, any that has objects there.
func (a *Assessor) rolesNeededBy(at int) api.Key {
	tenant := a.graph.jobs[at].RolesOf
	if tenant.IsZero() {
		return api.Key{}
	}
	last := !a.Roles(tenant).Requested
	for other := range a.graph.jobs {
		job, s := &a.graph.jobs[other], a.standings[other]
		if job.Tenant == tenant && (job.IsLeaving() && !job.DryRun && !s.absent || last && s.owns) {
			return job.Profile
		}
	}
	return api.Key{}
}

// markTenantStale marks the pairs that read one pair's standing because of roles.
func (a *Assessor) markTenantStale(at int) {
	job := &a.graph.jobs[at]
	if !job.Tenant.IsZero() {
		for _, other := range a.graph.roles {
			if roles := &a.graph.jobs[other]; roles.RolesOf == job.Tenant && roles.IsLeaving() {
				a.markStale(int(other))
			}
		}
	}
	if job.RolesOf.IsZero() || job.IsLeaving() {
		return
	}
	for other := range a.graph.jobs {
		if reader := &a.graph.jobs[other]; reader.Tenant == job.RolesOf && !reader.IsLeaving() {
			a.markStale(other)
		}
	}
}

func (p *Pair) ownsObjects() bool {
	return slices.ContainsFunc(p.Units, func(u Unit) bool { return u.Outcome != nil && len(u.Outcome.Objects) > 0 })
}
