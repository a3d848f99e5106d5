package plan

import (
	"reflect"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func isProfile(key api.Key) bool {
	return key.Kind.IsProfile()
}

func hasLocal(jobs []wire.Job) bool {
	return slices.ContainsFunc(jobs, func(job wire.Job) bool { return job.Local })
}

func refusedProfiles(stored *catalog.Catalog) (refused []wire.Note) {
	for _, note := range stored.Notes() {
		if note.Refused && isProfile(note.Key) {
			refused = append(refused, wire.Note{Key: note.Key, Releases: note.Releases})
		}
	}
	return refused
}

// touchManagement marks the plans that carry the management cluster's kubeconfig or its refused profiles, if those changed.
func (f *Fleet) touchManagement(keys []api.Key, secrets map[api.Key]bool) {
	refused := f.refused
	if slices.ContainsFunc(keys, isProfile) {
		refused = refusedProfiles(f.stored)
	}
	all, local := !reflect.DeepEqual(refused, f.refused), slices.Contains(keys, api.ManagementCluster()) || secrets[f.secrets[api.ManagementCluster()]]
	f.refused = refused
	if !all && !local {
		return
	}
	for cluster, plan := range f.plans {
		if all || hasLocal(plan.Jobs) {
			f.dirty[cluster] = true
		}
	}
}

func (f *Fleet) addManagement(plan *wire.Plan) {
	for _, note := range f.refused {
		if note.Key.Namespace == "" || note.Key.Namespace == plan.Cluster.Namespace {
			plan.Refused = append(plan.Refused, note)
		}
	}
	if management := catalog.Lookup[*api.Cluster](f.stored, api.ManagementCluster()); management != nil && hasLocal(plan.Jobs) {
		plan.Management = f.resolver.Access(management).Kubeconfig
	}
}
