package fleet

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// group is the totals of a ClusterGroup. One whose selector is edited begins anew.
type group struct {
	key      api.Key
	spec     api.ClusterGroupSpec
	selector labels.Selector
	// problem says what is wrong with the selector.
	problem error

	sum
	members, nonReady set
	profiles          map[*reach]*groupProfile
	since             latest
}

// groupProfile is a profile on the clusters of a group.
type groupProfile struct {
	tally tally
	cells int
}

func (f *Fleet) storeGroup(key api.Key) {
	object := catalog.Lookup[*api.ClusterGroup](&f.catalog, key)
	if g := f.groups[key]; g != nil && object != nil && reflect.DeepEqual(g.spec, object.Spec) {
		return
	}
	delete(f.groups, key)
	if object != nil {
		g := &group{key: key, spec: object.Spec, members: set{}, nonReady: set{}, profiles: map[*reach]*groupProfile{}}
		g.selector, g.problem = metav1.LabelSelectorAsSelector(object.Spec.Selector)
		if g.problem != nil {
			g.selector = labels.Nothing()
		}
		f.groups[key] = g
	}
	for cluster := range f.clusters {
		if cluster.Namespace == key.Namespace {
			f.touch(cluster).due.groups = true
		}
	}
}

// regroup moves all that a cluster counts for out of the groups that it has left, and into those that it has joined.
func (f *Fleet) regroup(m *member) {
	var groups []*group
	for _, g := range f.groups {
		if m.object != nil && g.key.Namespace == m.key.Namespace && g.selector.Matches(labels.Set(m.object.Labels)) {
			groups = append(groups, g)
		}
	}
	move := func(from, unlessIn []*group, sign int) {
		for _, g := range from {
			if slices.Contains(unlessIn, g) {
				continue
			}
			g.members.count(m, sign)
			g.countOwn(m, sign)
			for i := range m.cells {
				g.countCell(m, &m.cells[i], sign)
			}
		}
	}
	move(m.groups, groups, -1)
	move(groups, m.groups, +1)
	m.groups = groups
}

func (g *group) countCell(m *member, c *cell, sign int) {
	g.count(m, c.share, sign)
	p := g.profiles[c.profile]
	if p == nil {
		p = &groupProfile{}
		g.profiles[c.profile] = p
	}
	p.tally.add(c.tally, sign)
	p.cells += sign
	if p.cells == 0 {
		delete(g.profiles, c.profile)
	}
}

func (g *group) countOwn(m *member, sign int) {
	g.count(m, m.own, sign)
	g.since.count(m.own.since, sign)
	if m.own.tally != nil && m.own.tally[clustersOf(contract.PhaseReady)] == 0 {
		g.nonReady.count(m, sign)
	}
}
