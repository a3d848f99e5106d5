package state

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// MostExamples is how many clusters an answer names, where there may be thousands.
const MostExamples = 5

// ServerOf is the identity of a cluster's API server. A new planner has it from the last plan, before any report.
func (f *Fleet) ServerOf(last *wire.Plan) types.UID {
	var reported types.UID
	if report := f.Report(last.Cluster); report != nil {
		reported = report.Connection.Identity
	}
	return cmp.Or(reported, last.Server)
}

// move files a cluster under another server. It returns the cluster that is left alone on the old server, and the
// cluster that was alone on the new.
func (f *Fleet) move(cluster api.Key, from, to types.UID) (affected []api.Key) {
	if from == to {
		return nil
	}
	delete(f.servers[from], cluster)
	if len(f.servers[from]) == 0 {
		delete(f.servers, from)
	}
	for _, server := range []types.UID{from, to} {
		if len(f.servers[server]) == 1 {
			affected = slices.AppendSeq(affected, maps.Keys(f.servers[server]))
		}
	}
	if to != "" {
		if f.servers[to] == nil {
			f.servers[to] = map[api.Key]bool{}
		}
		f.servers[to][cluster] = true
	}
	return affected
}

// HasTwin reports whether a server is registered as some cluster other than the given one.
func (f *Fleet) HasTwin(cluster api.Key, server types.UID) bool {
	clusters := f.servers[server]
	return len(clusters) > 1 || len(clusters) == 1 && !clusters[cluster]
}

// Twins lists the registrations of a cluster's API server that have any job, that cluster included.
func (f *Fleet) Twins(cluster api.Key) []wire.Twin {
	twins := []wire.Twin{}
	if f.Plans[cluster] == nil {
		return twins
	}
	keys := map[api.Key]bool{cluster: true}
	maps.Copy(keys, f.servers[f.Plans[cluster].Server])
	for _, key := range Sorted(keys) {
		if plan := f.Plans[key]; len(plan.Jobs) > 0 {
			twins = append(twins, wire.Twin{Cluster: key, Incarnation: plan.Incarnation, Shard: plan.Shard, Version: plan.Version})
		}
	}
	return twins
}

// Register notes the server that a registration names for a cluster, until the cluster is probed. It returns the first
// few other clusters of that server.
func (f *Fleet) Register(stored *catalog.Catalog, cluster api.Key, server types.UID) []api.Key {
	maps.DeleteFunc(f.unprobed, func(key api.Key, _ types.UID) bool {
		return stored.Get(key) == nil || f.Plans[key] != nil && f.Plans[key].Server != ""
	})
	others := map[api.Key]bool{}
	maps.Copy(others, f.servers[server])
	for key, named := range f.unprobed {
		if named == server {
			others[key] = true
		}
	}
	delete(others, cluster)
	f.unprobed[cluster] = server
	return Sorted(others)[:min(len(others), MostExamples)]
}
