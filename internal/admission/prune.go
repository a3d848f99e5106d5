package admission

import "github.com/tenderfleet/tender/pkg/api"

// Prunable returns the test of whether an apply of these objects may prune another that matches its selector.
//
// It looks where kubectl does: at cluster-scoped objects and in the namespaces that the change visits. Clusters often
// share labels with their profiles, so they are pruned only by a change that itself holds a cluster.
func Prunable(applied []Admitted) func(api.Key) bool {
	kept := map[api.Key]bool{}
	visited := map[string]bool{"": true}
	hasCluster := false
	for _, each := range applied {
		key := api.KeyOf(each.Object)
		kept[key] = true
		visited[key.Namespace] = true
		hasCluster = hasCluster || key.Kind == api.KindCluster
	}
	return func(key api.Key) bool {
		spared := key.Kind == api.KindToken || key.Kind == api.KindCluster && !hasCluster
		return key.Kind.Info().Author == api.ByUsers && visited[key.Namespace] && !kept[key] && !spared
	}
}
