package fold

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Group is the total of a ClusterGroup.
type Group struct {
	Key api.Key
	// Problem says what is wrong with the selector.
	Problem error
	Sum
	Members, NonReady Set
	Profiles          map[*Profile]*GroupProfile

	spec     api.ClusterGroupSpec
	selector labels.Selector
	since    latest
}

// GroupProfile is a profile on the clusters of a group.
type GroupProfile struct {
	Tally Tally
	cells int
}

func newGroup(key api.Key, spec api.ClusterGroupSpec) *Group {
	g := &Group{Key: key, spec: spec, Members: Set{}, NonReady: Set{}, Profiles: map[*Profile]*GroupProfile{}}
	g.selector, g.Problem = metav1.LabelSelectorAsSelector(spec.Selector)
	if g.Problem != nil {
		g.selector = labels.Nothing()
	}
	return g
}

// Since is the last time that a unit of one of the group's bundles changed its state.
func (g *Group) Since() metav1.Time {
	return latestOf(&g.since, g.Members, func(c *Cluster, _ struct{}) second { return c.Own.since })
}

func (g *Group) countCluster(c *Cluster, sign int) {
	g.Members.count(c, sign)
	g.countOwn(c, sign)
	for i := range c.Cells {
		g.countCell(c, &c.Cells[i], sign)
	}
}

func (g *Group) countCell(c *Cluster, cell *Cell, sign int) {
	g.Count(c, cell.Share, sign)
	p := g.Profiles[cell.Profile]
	if p == nil {
		p = &GroupProfile{}
		g.Profiles[cell.Profile] = p
	}
	p.Tally.Add(cell.Tally, sign)
	p.cells += sign
	if p.cells == 0 {
		delete(g.Profiles, cell.Profile)
	}
}

func (g *Group) countOwn(c *Cluster, sign int) {
	g.Count(c, c.Own, sign)
	g.since.count(c.Own.since, sign)
	if c.Own.Tally != nil && c.Own.Tally[ClustersIn(contract.PhaseReady)] == 0 {
		g.NonReady.count(c, sign)
	}
}
