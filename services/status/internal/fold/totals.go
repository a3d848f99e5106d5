package fold

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/pkg/api"
)

// Totals adds the clusters' shares up: for the whole fleet, for each profile and for each group.
type Totals struct {
	Sum
	// Profiles has those for which some cluster has a job.
	Profiles map[api.Key]*Profile
	Groups   map[api.Key]*Group
	// Troubled has the clusters whose own share has troubles.
	Troubled Set
}

// Profile returns an empty total for a profile that no cluster has.
func (t *Totals) Profile(key api.Key) *Profile {
	if p := t.Profiles[key]; p != nil {
		return p
	}
	return &Profile{Key: key}
}

func (t *Totals) ensureProfile(key api.Key) *Profile {
	p := t.Profiles[key]
	if p == nil {
		p = newProfile(key)
		t.Profiles[key] = p
	}
	return p
}

func (t *Totals) replaceCells(c *Cluster, cells []Cell) {
	if slices.EqualFunc(c.Cells, cells, func(a, b Cell) bool { return a.Profile == b.Profile }) {
		for at := range cells {
			t.replaceCell(c, at, cells[at])
		}
		return
	}
	former := c.Cells
	for at := range former {
		t.countCell(c, at, -1)
	}
	c.Cells = cells
	for at := range cells {
		t.countCell(c, at, +1)
	}
	for i := range former {
		if p := former[i].Profile; len(p.Positions) == 0 {
			delete(t.Profiles, p.Key)
		}
	}
}

func (t *Totals) replaceCell(c *Cluster, at int, next Cell) {
	if c.Cells[at].countsAs(&next) {
		c.Cells[at] = next
		return
	}
	t.countCell(c, at, -1)
	c.Cells[at] = next
	t.countCell(c, at, +1)
}

// countCell puts a cell into all the totals that it belongs to or, with a negative sign, takes it out.
func (t *Totals) countCell(c *Cluster, at, sign int) {
	cell := &c.Cells[at]
	c.Work.Add(cell.Tally, sign)
	t.Count(c, cell.Share, sign)
	cell.Profile.countCell(c, at, sign)
	for _, g := range c.Groups {
		g.countCell(c, cell, sign)
	}
}

func (t *Totals) replaceOwn(c *Cluster, own Share) {
	if !own.equal(c.Own) {
		t.countOwn(c, -1)
		c.Own = own
		t.countOwn(c, +1)
	}
}

func (t *Totals) countOwn(c *Cluster, sign int) {
	t.Count(c, c.Own, sign)
	if c.Own.Troubles != nil {
		t.Troubled.count(c, sign)
	}
	for _, g := range c.Groups {
		g.countOwn(c, sign)
	}
}

// setGroup takes in a ClusterGroup, or nil for one that is deleted, and reports whether clusters must be regrouped.
// A group whose selector is edited begins anew.
func (t *Totals) setGroup(key api.Key, object *api.ClusterGroup) (changed bool) {
	if g := t.Groups[key]; g != nil && object != nil && reflect.DeepEqual(g.spec, object.Spec) {
		return false
	}
	delete(t.Groups, key)
	if object != nil {
		t.Groups[key] = newGroup(key, object.Spec)
	}
	return true
}

// regroup moves a cluster's shares out of the groups that it has left, and into those that it has joined.
func (t *Totals) regroup(c *Cluster) {
	var groups []*Group
	for _, g := range t.Groups {
		if c.Object != nil && g.Key.Namespace == c.Key.Namespace && g.selector.Matches(labels.Set(c.Object.Labels)) {
			groups = append(groups, g)
		}
	}
	for _, g := range c.Groups {
		if !slices.Contains(groups, g) {
			g.countCluster(c, -1)
		}
	}
	for _, g := range groups {
		if !slices.Contains(c.Groups, g) {
			g.countCluster(c, +1)
		}
	}
	c.Groups = groups
}
