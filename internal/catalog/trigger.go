package catalog

import (
	"k8s.io/apimachinery/pkg/labels"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/pkg/api"
)

// SourceClusters returns the test of whether a trigger's events count for a cluster, or for nil, which stands for none.
// Sets is the choice of the trigger's sets.
func SourceClusters(t *api.EventTrigger, sets Choice) func(*api.Cluster) bool {
	selector := ClusterSelector(t.Spec.SourceClusterSelector)
	return func(cluster *api.Cluster) bool {
		if cluster == nil {
			return t.Spec.SourceClusterSelector == nil && len(t.Spec.ClusterSetRefs) == 0
		}
		_, chosen := sets.Clusters[api.KeyOf(cluster)]
		return chosen || selector.Matches(labels.Set(cluster.Labels))
	}
}

// EventScope is what a trigger's templates see of a source cluster, which may be nil.
func EventScope(cluster *api.Cluster) template.EventScope {
	if cluster == nil {
		return template.NewEventScope(nil)
	}
	return template.NewEventScope(AsMap(View(cluster)))
}

// EventSourceName is the name of a trigger's EventSource for a source cluster, which may be nil.
func EventSourceName(t *api.EventTrigger, cluster *api.Cluster) (string, error) {
	if !template.Has(t.Spec.EventSourceName) {
		return t.Spec.EventSourceName, nil
	}
	return EventScope(cluster).RenderName("eventSourceName", t.Spec.EventSourceName)
}

// WaitsForBridge is in the failure of a record until the bridge has brought a template, or found it absent.
const WaitsForBridge = "waits for the bridge to read"

// NoClusterToWatch is what to tell of a trigger that has no source cluster, though its EventSource selects resources.
func NoClusterToWatch(t *api.EventTrigger) string {
	return "EventSource " + t.Spec.EventSourceName + " selects resources, and there is no cluster to watch them on; " +
		"give the trigger a sourceClusterSelector or clusterSetRefs"
}

// AsMap decodes the JSON of an object as templates see it, with whole numbers as int64.
func AsMap(encoded []byte) (object map[string]any) {
	_ = kjson.Unmarshal(encoded, &object) // It is the JSON of a struct.
	return object
}
