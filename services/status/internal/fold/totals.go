package fold

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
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
		p = &Profile{
			Key: key, Positions: map[*Cluster]int{}, unfinished: setsBy[cellState]{},
			Changes: Multiset[api.ChangeNumber]{}, Revisions: Multiset[api.Digest]{}, tenants: Multiset[api.Tenant]{},
		}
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
		delete(former[at].Profile.Positions, c)
	}
	c.Cells = cells
	for at := range cells {
		t.countCell(c, at, +1)
		cells[at].Profile.Positions[c] = at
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
	c.since.count(cell.bundleSince(), sign)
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

// Profile is the total of one profile, over all the clusters that have a job for it.
type Profile struct {
	Key api.Key
	Sum
	// Positions has the index of the profile among each cluster's cells.
	Positions map[*Cluster]int
	// Changes and Revisions are those of the profile's jobs.
	Changes   Multiset[api.ChangeNumber]
	Revisions Multiset[api.Digest]

	// unfinished has the clusters on which the profile is neither Provisioned nor Removed.
	unfinished setsBy[cellState]
	since      latest
	// tenants counts the jobs that are some tenant's.
	tenants Multiset[api.Tenant]
}

type cellState struct {
	state      api.State
	dryRunDone bool
}

// Cell returns the profile's cell on a cluster. It is nil if there is none, or if the withdrawal is over.
func (p *Profile) Cell(c *Cluster) *Cell {
	if at, has := p.Positions[c]; has && c.Cells[at].State != api.StateRemoved {
		return &c.Cells[at]
	}
	return nil
}

func (p *Profile) countCell(c *Cluster, at, sign int) {
	cell := &c.Cells[at]
	p.Count(c, cell.Share, sign)
	p.Changes.count(cell.Job.Change, sign)
	p.Revisions.count(cell.Job.Revision, sign)
	p.since.count(cell.since, sign)
	if tenant := cell.Job.Tenant; !tenant.IsZero() {
		p.tenants.count(tenant, sign)
	}
	if cell.State != api.StateProvisioned && cell.State != api.StateRemoved {
		p.unfinished.add(cellState{cell.State, cell.dryRunDone}, c, sign)
	}
}

// Headline speaks of the first of the clusters on which the profile is worst off.
func (p *Profile) Headline(all *Clusters) Headline {
	state := p.Tally.Worst()
	if state == "" {
		return Headline{State: api.StateProvisioned, Reason: reasonNoClusters, Message: "no cluster matches"}
	}
	h := Headline{State: state, Reason: string(state)}
	h.Since = latestOf(&p.since, p.Positions, func(c *Cluster, at int) second { return c.Cells[at].since })
	worst, dryRuns := p.unfinished[cellState{state: state}], p.unfinished[cellState{state: state, dryRunDone: true}]
	if worst == nil && dryRuns != nil {
		worst, h.Reason = dryRuns, reasonDryRun
	}
	for _, c := range First(all, 1, worst) {
		h.Cluster = c.Key
		if message := p.Cell(c).Message; message != "" {
			h.Message = c.Key.Path() + ": " + message
		}
	}
	return h
}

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
