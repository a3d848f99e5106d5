package fleet

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// match gives the reasons for what catalog.Profile decides.
func (f *Fleet) match(key api.Key, m *member) contract.Match {
	entry := f.catalog.Get(key)
	if entry == nil {
		return contract.Match{Reason: "the profile is deleted"}
	}
	p := catalog.NewProfile(entry)
	match, unmet := contract.Match{Matches: p.Matches(m.key, m.object)}, 0
	requirements, _ := p.Selector.Requirements()
	for _, r := range requirements {
		held := contract.Requirement{Term: r.String(), Label: r.Key(), Met: r.Matches(labels.Set(m.object.Labels))}
		if value, has := m.object.Labels[r.Key()]; has {
			held.Value = &value
		}
		match.Requirements = append(match.Requirements, held)
		if !held.Met {
			unmet++
		}
	}
	switch {
	case key.Namespace != "" && key.Namespace != m.key.Namespace:
		match.Reason = fmt.Sprintf("a Profile reaches only its own namespace, %s, and the cluster is in %s", key.Namespace, m.key.Namespace)
	case p.Named[m.key]:
		match.Reason = "its clusterRefs name the cluster"
	case match.Matches:
		match.Reason = "the cluster's labels meet its clusterSelector"
	case unmet > 0:
		match.Reason = fmt.Sprintf("the cluster's labels fail %d of %d terms of its clusterSelector", unmet, len(requirements))
	case p.Spec.ClusterSelector != nil:
		match.Reason = "its clusterSelector is empty, which matches no cluster"
	default:
		match.Reason = "it has no clusterSelector"
	}
	if !match.Matches && len(p.Named) > 0 && !p.Named[m.key] {
		match.Reason += ", and its clusterRefs name other clusters"
	}
	if p.Frozen {
		match.Reason += "; it is paused, so it stays on the clusters that it had and gains none"
	}
	return match
}

// pulledInBy returns the shortest chain through each dependent of a cell.
func (f *Fleet) pulledInBy(m *member, at int) (chains [][]api.Key) {
	// Dependents come later in a plan, so going backwards finds each one's way up before it is needed.
	up := map[api.Key][]api.Key{}
	for later := len(m.cells) - 1; later > at; later-- {
		job := m.cells[later].job
		if job.IsLeaving() {
			continue
		}
		chain := append([]api.Key{job.Profile}, up[job.Profile]...)
		if f.match(job.Profile, m).Matches {
			chain = chain[:1]
		}
		for _, key := range slices.Concat(job.DependsOn, job.Unordered) {
			if key == m.cells[at].job.Profile {
				chains = append(chains, chain)
			} else if up[key] == nil || len(chain) < len(up[key]) {
				up[key] = chain
			}
		}
	}
	slices.SortFunc(chains, func(a, b []api.Key) int { return a[0].Compare(b[0]) })
	return chains
}
