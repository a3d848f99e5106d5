package fold

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Of returns the fleet as one tenant sees it, so that no question needs a filter of its own. It starts from an empty fleet
// and copies only what is the tenant's, so whatever is added to the fold later stays hidden.
//
// The fold must be assessed. The result is only for reading, and only until the fold next changes.
func (f *Fleet) Of(tenant api.Tenant) *Fleet {
	share := tenancy.ShareOf(&f.Desired.Catalog, tenant)
	seen := New()
	seen.Tenant, seen.Position, seen.Partitions, seen.AlertDelay = tenant, f.Position, f.Partitions, f.AlertDelay
	seen.Roster, seen.revisions, seen.Desired.asker = f.Roster, f.revisions, tenant

	entries := visibleObjects(&f.Desired.Catalog, share)
	positions := f.cellsOf(tenant)
	for key, entry := range f.Desired.Catalog.Clusters() {
		// A cluster that the tenant has lost stays in sight while its add-ons are there. On one that it was never given, a job
		// may wait, but has no revision.
		c := f.Clusters.Get(key)
		if share.Reaches(entry.Object) || slices.ContainsFunc(positions[c], func(at int) bool { return c.Cells[at].Job.Revision != "" }) {
			entries = append(entries, &catalog.Entry{Object: clusterForTenants(entry.Object.(*api.Cluster))})
		}
	}
	entries = append(entries, namedSets(&f.Desired.Catalog, share, entries)...)
	for _, entry := range f.Desired.Catalog.All(api.KindRoleRequest) {
		if entry.Object.(*api.RoleRequest).Tenant() == tenant {
			entries = append(entries, entry)
		}
	}
	seen.Desired.copyFrom(&f.Desired, entries)
	for sync, marks := range f.Marks {
		if seen.Desired.has(sync) {
			seen.Marks[sync] = marks
		}
	}
	for key, entry := range seen.Desired.Catalog.Clusters() {
		if whole := f.Clusters.Get(key); whole != nil {
			seen.addTenantCluster(whole, entry.Object.(*api.Cluster), positions[whole])
		}
	}
	return seen
}

// Shows is false for the platform's kinds that a tenant's view has only to work out the status of its own objects.
func (f *Fleet) Shows(kind api.Kind) bool {
	return f.Tenant.IsZero() || kind != api.KindRoleRequest && !kind.IsSet()
}

// CommonOf is the Common of the fleet as a tenant sees it, for far less work than Of.
func (f *Fleet) CommonOf(tenant api.Tenant) (common Common) {
	for key, profile := range f.Totals.Profiles {
		if profile.tenants[tenant] > 0 && tenancy.Owner(&f.Desired.Catalog, key) != tenant {
			common.Deleted = append(common.Deleted, key)
		}
	}
	return common
}

// visibleObjects has the tenant's own objects and the content that its profiles may read, but nothing that is hidden from viewers.
func visibleObjects(stored *catalog.Catalog, share tenancy.Share) (entries []*catalog.Entry) {
	kinds := api.KindsWhere(func(row api.KindInfo) bool { return row.Viewable && !row.Kind.IsCluster() })
	for key, entry := range stored.All(kinds...) {
		if !share.MayRead(key) {
			continue
		}
		if entry.Synced != nil && !share.Owns(entry.Synced.By) {
			entry = new(*entry)
			entry.Synced = nil
		}
		entries = append(entries, entry)
	}
	return entries
}

// clusterForTenants keeps what a tenant needs to select a cluster, and to know when it takes work.
func clusterForTenants(c *api.Cluster) *api.Cluster {
	return &api.Cluster{
		TypeMeta: c.TypeMeta,
		ObjectMeta: metav1.ObjectMeta{
			Namespace: c.Namespace, Name: c.Name, UID: c.UID, Generation: c.Generation, CreationTimestamp: c.CreationTimestamp, Labels: c.Labels,
		},
		Spec:   api.ClusterSpec{PullMode: c.Spec.PullMode, Paused: c.Spec.Paused, ActiveWindow: c.Spec.ActiveWindow, ConsecutiveFailureThreshold: c.Spec.ConsecutiveFailureThreshold},
		Status: api.ClusterStatus{Ready: c.Status.Ready, Version: c.Status.Version},
	}
}

// namedSets has the sets that some of a tenant's objects name, with nothing but their choice among its clusters. Without them
// its status would call them missing.
func namedSets(stored *catalog.Catalog, share tenancy.Share, users []*catalog.Entry) (entries []*catalog.Entry) {
	var keys []api.Key
	for _, user := range users {
		keys = append(keys, api.SetsOf(user.Object)...)
	}
	for _, key := range SortedKeys(keys) {
		set := catalog.Lookup[*api.Set](stored, key)
		if set == nil {
			continue
		}
		chosen := slices.DeleteFunc(set.Chosen(), func(cluster api.Key) bool {
			entry := stored.Get(cluster)
			return entry == nil || !share.Reaches(entry.Object)
		})
		entries = append(entries, &catalog.Entry{Object: &api.Set{
			TypeMeta: set.TypeMeta, ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name, CreationTimestamp: set.CreationTimestamp},
			Status: api.SetStatus{SelectedClusterRefs: api.ClusterReferences(chosen)},
		}})
	}
	return entries
}

// cellsOf finds the positions of a tenant's cells on each cluster, in order.
func (f *Fleet) cellsOf(tenant api.Tenant) map[*Cluster][]int {
	positions := map[*Cluster][]int{}
	for _, profile := range f.Totals.Profiles {
		if profile.tenants[tenant] == 0 {
			continue
		}
		// The job says whose it is, since its profile may be deleted, and another's may have the name by now.
		for c, at := range profile.Positions {
			if c.Cells[at].Job.Tenant == tenant {
				positions[c] = append(positions[c], at)
			}
		}
	}
	for _, some := range positions {
		slices.Sort(some)
	}
	return positions
}

// copyFrom fills an empty Desired with some entries of another, and with what that knows of them.
func (d *Desired) copyFrom(whole *Desired, entries []*catalog.Entry) {
	d.Catalog.FoldEntries(&wire.Change{Number: whole.Stored()}, entries)
	d.Planned, d.listings = whole.Planned, whole.listings
	d.Unplanned, d.queries = only(whole.Unplanned, d.has), only(whole.queries, d.has)
	d.Fetching = slices.DeleteFunc(slices.Clone(whole.Fetching), func(source api.Key) bool { return !d.has(source) })
	for id, source := range whole.Sources {
		if d.has(source.Owner) {
			d.Sources[id] = source
		}
	}
}

func (d *Desired) has(key api.Key) bool { return d.Catalog.Get(key) != nil }

// only returns nil if it keeps nothing.
func only[Value any](all map[api.Key]Value, keep func(api.Key) bool) (kept map[api.Key]Value) {
	for key, value := range all {
		if !keep(key) {
			continue
		}
		if kept == nil {
			kept = map[api.Key]Value{}
		}
		kept[key] = value
	}
	return kept
}
