package admission

import "github.com/tenderfleet/tender/pkg/api"

// Prunable returns the test of whether an apply of these objects may prune another that matches its selector.
//
// It looks where kubectl does: at cluster-scoped objects and in the namespaces that the change visits. Clusters often
// share labels with their profiles, so they are pruned only by a change that itself holds a cluster.
func Prunable(applied []Admitted) func(api.Key) bool {
	kept, visited, hasCluster := map[api.Key]bool{}, map[string]bool{"": true}, false
	for _, each := range applied {
		key := api.KeyOf(each.Object)
		kept[key], visited[key.Namespace], hasCluster = true, true, hasCluster || key.Kind == api.KindCluster
	}
	return func(key api.Key) bool {
		return !kept[key] && visited[key.Namespace] && key.Kind != api.KindToken && key.Kind.Info().Author == api.ByUsers && (key.Kind != api.KindCluster || hasCluster)
	}
}
