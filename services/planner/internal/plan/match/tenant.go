package match

import (
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// UpdateShares reads the RoleRequests again, and returns the tenants' profiles, which may now reach other clusters.
func (m *Profiles) UpdateShares() (profiles []api.Key) {
	clear(m.shares)
	for key, p := range m.byKey {
		if !p.Tenant.IsZero() {
			profiles = append(profiles, key)
		}
	}
	return profiles
}

// mayHave reports whether a profile may be on a cluster. A tenant's comes only to the clusters that a RoleRequest gives it.
// It stays on one that it has, since the loss of a RoleRequest is no wish to uninstall. It waits for one on a cluster that
// it names, and everywhere while the tenant has none.
func (m *Profiles) mayHave(p *catalog.Profile, cluster *api.Cluster, last []wire.Job) bool {
	if p.Tenant.IsZero() {
		return true
	}
	share := m.shareOf(p.Tenant)
	return share.Reaches(cluster) || !share.HasRequest() || p.Named[api.KeyOf(cluster)] || slices.ContainsFunc(last, func(job wire.Job) bool {
		// What waits to leave is still deployed, and an undo must be able to keep it.
		return job.Profile == p.Key && job.Revision != "" && (!job.IsLeaving() || job.Tenant == p.Tenant)
	})
}

// Reaches reports whether a profile is the platform's, or a RoleRequest of its tenant selects the cluster.
func (m *Profiles) Reaches(p *catalog.Profile, cluster *api.Cluster) bool {
	return p.Tenant.IsZero() || m.shareOf(p.Tenant).Reaches(cluster)
}

func (m *Profiles) shareOf(tenant api.Tenant) tenancy.Share {
	share, known := m.shares[tenant]
	if !known {
		share = tenancy.ShareOf(m.stored, tenant)
		m.shares[tenant] = share
	}
	return share
}
