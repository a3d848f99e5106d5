package resolve

import (
	"github.com/tenderfleet/tender/pkg/api"
)

// Usage holds the results that one cluster uses.
//
// A cluster that is planned again mostly asks for the same results in the same order. Those cost no look-up.
type Usage struct {
	resolver *Resolver
	cluster  api.Key
	memos    []*memo
	// asked counts the memos that were asked for since Use. Sweep lets go of the rest.
	asked int
}

// Use begins to plan a cluster again, or to forget it. The cluster keeps only the results that it asks for before the next Sweep.
func (r *Resolver) Use(cluster api.Key) *Usage {
	u := r.usages[cluster]
	if u == nil {
		u = &Usage{resolver: r, cluster: cluster}
		r.usages[cluster] = u
	}
	u.asked = 0
	r.unswept = append(r.unswept, u)
	return u
}

// Resolve returns the result for the cluster.
func (u *Usage) Resolve(profile api.Key, spec *api.ProfileSpec, cluster *api.Cluster) Result {
	if u.asked == len(u.memos) {
		u.memos = append(u.memos, nil)
	}
	m := u.memos[u.asked]
	if m == nil || m.forgotten || m.scope.profile != profile || !m.scope.mode.covers(cluster) {
		u.release(m)
		m = u.resolver.memoOf(profile, spec, cluster)
		m.users[u]++
		u.memos[u.asked] = m
	}
	u.asked++
	return m.Result
}

func (u *Usage) release(m *memo) {
	if m == nil || m.forgotten {
		return
	}
	m.users[u]--
	if m.users[u] == 0 {
		delete(m.users, u)
	}
	if len(m.users) == 0 {
		u.resolver.idle = append(u.resolver.idle, m)
	}
}

// Sweep forgets the results that no cluster uses.
func (r *Resolver) Sweep() {
	for _, u := range r.unswept {
		for _, m := range u.memos[u.asked:] {
			u.release(m)
		}
		clear(u.memos[u.asked:])
		u.memos = u.memos[:u.asked]
		if u.asked == 0 {
			delete(r.usages, u.cluster)
		}
	}
	for _, m := range r.idle {
		if len(m.users) == 0 {
			r.forget(m)
		}
	}
	r.unswept, r.idle = nil, nil
}

func (m *memo) addClusters(to map[api.Key]bool) {
	for u := range m.users {
		to[u.cluster] = true
	}
}
