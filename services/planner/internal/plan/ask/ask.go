// Package ask decides which queries each cluster's engine is to answer.
package ask

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Pin stores a query as a blob.
type Pin func(*wire.Query) api.Digest

// Observers has the stored observers that select resources, and where each is wanted.
type Observers struct {
	queries map[api.Key]*wire.Query
	// pinned has the digests of the queries that a plan has named since the last call of Unpin.
	pinned map[api.Key]api.Digest
	wishes []wish
}

// wish calls want with each observer that one stored object wants on a cluster.
type wish func(cluster *api.Cluster, want func(observer api.Key))

// Reads reports whether objects of a kind bear on which queries there are, or on where they go.
func Reads(kind api.Kind) bool {
	switch kind {
	case api.KindEventSource, api.KindEventTrigger, api.KindClusterSet, api.KindClassifier, api.KindManagementClassifier,
		api.KindHealthCheck, api.KindClusterHealthCheck, api.KindRoleRequest:
		return true
	default:
		return false
	}
}

// Read takes the observers from the catalog. Call it again once an object that it Reads has changed.
func Read(stored *catalog.Catalog) *Observers {
	o := &Observers{queries: map[api.Key]*wire.Query{}, pinned: map[api.Key]api.Digest{}}
	for key, entry := range stored.All(api.KindEventSource, api.KindClassifier, api.KindManagementClassifier, api.KindHealthCheck) {
		if query := catalog.QueryOf(entry.Object); query != nil {
			o.queries[key] = query
		}
	}
	if len(o.queries) == 0 {
		return o
	}
	for _, entry := range stored.All(api.KindEventTrigger, api.KindClassifier, api.KindManagementClassifier, api.KindClusterHealthCheck) {
		o.wishes = append(o.wishes, wishOf(stored, entry.Object))
	}
	return o
}

func wishOf(stored *catalog.Catalog, object api.Object) wish {
	key := api.KeyOf(object)
	switch object := object.(type) {
	case *api.EventTrigger:
		isSource := catalog.SourceClusters(object, catalog.ChoiceFor(object, stored.Get))
		share := tenancy.ShareOf(stored, api.TenantOf(object))
		return func(cluster *api.Cluster, want func(api.Key)) {
			if !isSource(cluster) || !share.Reaches(cluster) {
				return
			}
			// The trigger's status tells of a name that cannot be rendered.
			name, err := catalog.EventSourceName(object, cluster)
			if source := (api.Key{Kind: api.KindEventSource, Name: name}); err == nil && share.Owns(source) {
				want(source)
			}
		}
	case *api.ClusterHealthCheck:
		selector, checks := catalog.ClusterSelector(object.Spec.ClusterSelector), catalog.HealthChecksOf(object)
		return func(cluster *api.Cluster, want func(api.Key)) {
			if selector.Matches(labels.Set(cluster.Labels)) {
				for _, check := range checks {
					want(check)
				}
			}
		}
	case *api.ManagementClassifier:
		return func(cluster *api.Cluster, want func(api.Key)) {
			if api.KeyOf(cluster) == api.ManagementCluster() {
				want(key)
			}
		}
	}
	return func(_ *api.Cluster, want func(api.Key)) { want(key) }
}

// Of returns the digest of each query for a cluster, by its observer. It is nil if there is none.
func (o *Observers) Of(cluster *api.Cluster, pin Pin) (asked map[api.Key]api.Digest) {
	want := func(observer api.Key) {
		query := o.queries[observer]
		if query == nil {
			return
		}
		if o.pinned[observer] == "" {
			o.pinned[observer] = pin(query)
		}
		if asked == nil {
			asked = map[api.Key]api.Digest{}
		}
		asked[observer] = o.pinned[observer]
	}
	for _, wish := range o.wishes {
		wish(cluster, want)
	}
	return asked
}

// Unpin has each query pinned again when it is next asked. A blob that no plan names may be collected meanwhile.
func (o *Observers) Unpin() { clear(o.pinned) }
