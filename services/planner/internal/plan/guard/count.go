package guard

import (
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// The platform and each tenant have the limit to themselves, so that one's removals hold up no other's.

// withdrawals has, for the platform and each tenant, the clusters that may have lost something of theirs within the window.
type withdrawals map[api.Tenant]map[api.Key]time.Time

func (w withdrawals) note(tenant api.Tenant, cluster api.Key, at time.Time) {
	if w[tenant] == nil {
		w[tenant] = map[api.Key]time.Time{}
	}
	w[tenant][cluster] = at
}

func (w withdrawals) readPlan(cluster api.Key, plan *wire.Plan) {
	if !plan.Withdrew.IsZero() {
		w.note(api.Tenant{}, cluster, plan.Withdrew)
	}
	for _, each := range plan.TenantsWithdrew {
		w.note(each.Tenant, cluster, each.Time)
	}
}

func (w withdrawals) writePlan(plan *wire.Plan) {
	for tenant, clusters := range w {
		if at, withdrew := clusters[plan.Cluster]; withdrew {
			plan.NoteWithdrawal(tenant, at)
		}
	}
}

func awaitsApproval(job *wire.Job) bool {
	return job.AwaitsApprovalSince != 0 || len(job.MassRemovals) > 0
}

// awaitingOf returns the clusters on which one of a tenant's removals awaits approval.
func (g *Guard) awaitingOf(tenant api.Tenant) map[api.Key]bool {
	clusters := map[api.Key]bool{}
	for cluster := range g.awaiting {
		if slices.ContainsFunc(g.fleet.Plans[cluster].Jobs, func(job wire.Job) bool { return job.Tenant == tenant && awaitsApproval(&job) }) {
			clusters[cluster] = true
		}
	}
	return clusters
}

// counted returns the clusters that count against a tenant's limit, together with more.
func (g *Guard) counted(tenant api.Tenant, more map[api.Key]bool, now time.Time) map[api.Key]bool {
	maps.DeleteFunc(g.withdrew[tenant], func(_ api.Key, at time.Time) bool { return now.Sub(at) >= window })
	clusters := g.awaitingOf(tenant)
	maps.Copy(clusters, more)
	for cluster := range g.withdrew[tenant] {
		clusters[cluster] = true
	}
	return clusters
}

func (g *Guard) exceeds(clusters int) bool { return g.limit >= 0 && clusters > g.limit }
