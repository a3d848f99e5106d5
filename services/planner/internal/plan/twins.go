package plan

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// servers has the registered clusters of each API server, as their plans say.
type servers map[types.UID]map[api.Key]bool

// serverOf is the identity of a cluster's API server. A new planner has it from the last plan, before any report.
func (f *Fleet) serverOf(cluster api.Key, last *wire.Plan) types.UID {
	var reported types.UID
	if report := f.report(cluster); report != nil {
		reported = report.Connection.Identity
	}
	return cmp.Or(reported, last.Server)
}

// move notes that a cluster's plan names another server. The others on either server are planned again if that makes
// them twins, or leaves one alone.
func (f *Fleet) move(cluster api.Key, from, to types.UID) {
	if from == to {
		return
	}
	if from != "" {
		delete(f.servers[from], cluster)
		if len(f.servers[from]) == 0 {
			delete(f.servers, from)
		} else if len(f.servers[from]) == 1 {
			maps.Copy(f.dirty, f.servers[from])
		}
	}
	if to != "" {
		if f.servers[to] == nil {
			f.servers[to] = map[api.Key]bool{}
		} else if len(f.servers[to]) == 1 {
			maps.Copy(f.dirty, f.servers[to])
		}
		f.servers[to][cluster] = true
	}
}

// shared reports whether a server has a registration other than the given one.
func (s servers) shared(server types.UID, cluster api.Key) bool {
	return len(s[server]) > 1 || len(s[server]) == 1 && !s[server][cluster]
}

// Twins lists the registrations of a cluster's API server that have any job, that cluster included.
func (f *Fleet) Twins(cluster api.Key) []wire.Twin {
	twins := []wire.Twin{}
	if f.plans[cluster] == nil {
		return twins
	}
	keys := map[api.Key]bool{cluster: true}
	maps.Copy(keys, f.servers[f.plans[cluster].Server])
	for _, key := range slices.SortedFunc(maps.Keys(keys), api.Key.Compare) {
		if plan := f.plans[key]; len(plan.Jobs) > 0 {
			twins = append(twins, wire.Twin{Cluster: key, Incarnation: plan.Incarnation, Shard: plan.Shard, Version: plan.Version})
		}
	}
	return twins
}

// Register notes the server that a cluster is said to be, until it is probed. It returns the first few other clusters
// that are that server.
func (f *Fleet) Register(cluster api.Key, server types.UID) []api.Key {
	maps.DeleteFunc(f.registered, func(key api.Key, _ types.UID) bool {
		return f.stored.Get(key) == nil || f.plans[key] != nil && f.plans[key].Server != ""
	})
	others := maps.Clone(f.servers[server])
	if others == nil {
		others = map[api.Key]bool{}
	}
	for key, said := range f.registered {
		if said == server {
			others[key] = true
		}
	}
	delete(others, cluster)
	f.registered[cluster] = server
	return slices.SortedFunc(maps.Keys(others), api.Key.Compare)[:min(len(others), mostExamples)]
}
