package plan

import "github.com/tenderfleet/tender/pkg/api"

// groups puts each cluster in one group at most, so that a group's clusters are found without a look at the others.
type groups[G comparable] struct {
	of      map[api.Key]G
	members map[G]map[api.Key]bool
}

func newGroups[G comparable]() groups[G] {
	return groups[G]{of: map[api.Key]G{}, members: map[G]map[api.Key]bool{}}
}

// put moves a cluster to a group. The zero value stands for none.
func (g groups[G]) put(cluster api.Key, group G) {
	var none G
	old := g.of[cluster]
	if old == group {
		return
	}
	delete(g.members[old], cluster)
	if len(g.members[old]) == 0 {
		delete(g.members, old)
	}
	if group == none {
		delete(g.of, cluster)
		return
	}
	if g.members[group] == nil {
		g.members[group] = map[api.Key]bool{}
	}
	g.of[cluster], g.members[group][cluster] = group, true
}
