package queries

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// match gives the reasons for what catalog.Profile decides.
func match(stored *catalog.Catalog, key api.Key, c *fold.Cluster) contract.Match {
	entry := stored.Get(key)
	if entry == nil {
		return contract.Match{Reason: "the profile is deleted"}
	}
	p := catalog.NewProfile(entry)
	match, unmet := contract.Match{Matches: p.Matches(c.Key, c.Object)}, 0
	requirements, _ := p.Selector.Requirements()
	for _, r := range requirements {
		term := contract.Requirement{Term: r.String(), Label: r.Key(), Met: r.Matches(labels.Set(c.Object.Labels))}
		if value, has := c.Object.Labels[r.Key()]; has {
			term.Value = &value
		}
		match.Requirements = append(match.Requirements, term)
		if !term.Met {
			unmet++
		}
	}
	switch {
	case key.Namespace != "" && key.Namespace != c.Key.Namespace:
		match.Reason = fmt.Sprintf("a Profile reaches only its own namespace, %s, and the cluster is in %s", key.Namespace, c.Key.Namespace)
	case p.Named[c.Key]:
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
	if !match.Matches && len(p.Named) > 0 && !p.Named[c.Key] {
		match.Reason += ", and its clusterRefs name other clusters"
	}
	if p.Frozen {
		match.Reason += "; it is paused, so it stays on the clusters that it had and gains none"
	}
	return match
}

// pulledInBy returns, for each dependent of a cell, the shortest chain of dependents up to a profile that matches the cluster.
func pulledInBy(stored *catalog.Catalog, c *fold.Cluster, at int) (chains [][]api.Key) {
	// Dependents come later in a plan, so going backwards finds each profile's chain before it is needed.
	up := map[api.Key][]api.Key{}
	for later := len(c.Cells) - 1; later > at; later-- {
		job := c.Cells[later].Job
		if job.IsLeaving() {
			continue
		}
		chain := append([]api.Key{job.Profile}, up[job.Profile]...)
		if match(stored, job.Profile, c).Matches {
			chain = chain[:1]
		}
		for _, key := range slices.Concat(job.DependsOn, job.Unordered) {
			if key == c.Cells[at].Job.Profile {
				chains = append(chains, chain)
			} else if up[key] == nil || len(chain) < len(up[key]) {
				up[key] = chain
			}
		}
	}
	slices.SortFunc(chains, func(a, b []api.Key) int { return a[0].Compare(b[0]) })
	return chains
}
