package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func limitOf(asked int) (int, error) {
	const usual, most = 100, 1000
	if asked < 0 {
		return 0, errors.New("limit cannot be negative")
	}
	return min(cmp.Or(asked, usual), most), nil
}

// Totals are those of the whole fleet. Reading them costs the same whatever its size.
func (f *Fleet) Totals() (contract.ClusterCounts, contract.Work) {
	return f.total.tally.clusters(), f.total.tally.work()
}

// Overview leaves the answer's position to the caller.
func (f *Fleet) Overview(query contract.OverviewQuery) (contract.Overview, error) {
	o := contract.Overview{Of: query.Of, Unplanned: f.planned < f.Stored(), Groups: []contract.GroupOverview{}, Profiles: []contract.ProfileOverview{}}
	limit, err := limitOf(query.Limit)
	if err != nil {
		return o, err
	}
	var totals *sum
	switch of := query.Of; {
	case of == api.Key{}:
		totals = f.overviewOfFleet(&o)
	case of.Kind.IsProfile():
		totals, err = f.overviewOfProfile(&o)
	case of.Kind == api.KindCluster || of.Kind == api.KindCAPICluster:
		totals, err = f.overviewOfCluster(&o)
	case of.Kind == api.KindClusterGroup:
		totals, err = f.overviewOfGroup(&o)
	default:
		err = fmt.Errorf("%s is no profile, cluster or ClusterGroup", of)
	}
	if err != nil {
		return o, err
	}
	o.Clusters, o.Work = totals.tally.clusters(), totals.tally.work()
	o.Findings, o.More.Findings = f.findings(totals, limit, query.Of)
	slices.SortFunc(o.Groups, func(a, b contract.GroupOverview) int {
		return cmp.Or(comparePhases(a.Phase, b.Phase), a.Group.Compare(b.Group))
	})
	slices.SortFunc(o.Profiles, func(a, b contract.ProfileOverview) int {
		return cmp.Or(comparePhases(a.Phase, b.Phase), a.Profile.Compare(b.Profile))
	})
	o.Groups, o.More.Groups = cut(o.Groups, limit)
	o.Profiles, o.More.Profiles = cut(o.Profiles, limit)
	return o, nil
}

func comparePhases(a, b contract.Phase) int { return int(clustersOf(a) - clustersOf(b)) }

func cut[T any](all []T, limit int) (kept []T, rest int) {
	return all[:min(len(all), limit)], max(len(all)-limit, 0)
}

func (f *Fleet) overviewOfFleet(o *contract.Overview) *sum {
	for _, g := range f.groups {
		o.Groups = append(o.Groups, groupOverview(g.key, &g.tally))
	}
	for key := range f.keys([]api.Kind{api.KindClusterProfile, api.KindProfile}) {
		if p := f.profileOverview(key, &f.reachOrNone(key).tally); !p.Deleted || p.Clusters.Total > 0 {
			o.Profiles = append(o.Profiles, p)
		}
	}
	return &f.total
}

func (f *Fleet) overviewOfGroup(o *contract.Overview) (*sum, error) {
	g := f.groups[o.Of]
	if g == nil {
		return nil, f.unknown(o.Of)
	}
	o.Groups = append(o.Groups, groupOverview(g.key, &g.tally))
	for r, p := range g.profiles {
		if p.tally.worst() != "" {
			o.Profiles = append(o.Profiles, f.profileOverview(r.key, &p.tally))
		}
	}
	return &g.sum, nil
}

func (f *Fleet) overviewOfCluster(o *contract.Overview) (*sum, error) {
	m, err := f.storedCluster(o.Of)
	if err != nil {
		return nil, err
	}
	o.Cluster = new(f.clusterOverview(m))
	for _, g := range m.groups {
		o.Groups = append(o.Groups, groupOverview(g.key, &g.tally))
	}
	totals := new(sum)
	totals.count(m, m.own, +1)
	for _, c := range m.present() {
		totals.count(m, c.share, +1)
		o.Profiles = append(o.Profiles, f.cellOverview(c))
	}
	return totals, nil
}

func (f *Fleet) overviewOfProfile(o *contract.Overview) (*sum, error) {
	if err := f.knownProfile(o.Of); err != nil {
		return nil, err
	}
	r := f.reachOrNone(o.Of)
	o.Profiles = append(o.Profiles, f.profileOverview(r.key, &r.tally))
	for _, g := range f.groups {
		if p := g.profiles[r]; p != nil && p.tally.worst() != "" {
			o.Groups = append(o.Groups, groupOverview(g.key, p.tally.asClusters()))
		}
	}
	// What troubles a whole cluster troubles its profiles too.
	totals := &sum{tally: *r.tally.asClusters()}
	for m := range f.troubled {
		if at, has := r.positions[m]; has && m.cells[at].state != api.StateRemoved {
			totals.tally[unreachableClusters] += m.own.tally[unreachableClusters]
			totals.count(m, share{marks: slices.DeleteFunc(slices.Clone(m.own.marks), func(each mark) bool { return each.kind == contract.FindingOrphaned })}, +1)
		}
	}
	totals.include(&r.sum)
	return totals, nil
}

// asClusters reads the tally of one profile as that of its clusters, since it has one pair on each.
func (t tally) asClusters() *tally {
	failed, unready := t[bundlesOf(api.BundleErrApplied)], t[notReadyPairs]
	t[clustersOf(contract.PhaseFailed)], t[clustersOf(contract.PhaseNotReady)] = failed, unready
	t[clustersOf(contract.PhaseProgressing)] = int32(t.nonReadyBundles()) - failed - unready
	t[clustersOf(contract.PhaseReady)] = int32(t.counts(pairsIn).Total - t.nonReadyBundles())
	t[pausedClusters] = t[pausedPairs]
	return &t
}

// knownProfile is for a key that comes from a query. A deleted profile is known until it has left its clusters.
func (f *Fleet) knownProfile(key api.Key) error {
	switch {
	case !key.Kind.IsProfile():
		return fmt.Errorf("%q is no profile; write ClusterProfile/NAME or Profile/NAMESPACE/NAME", strings.TrimSpace(key.String()))
	case f.catalog.Get(key) == nil && f.profiles[key] == nil:
		return f.unknown(key)
	}
	return nil
}

func groupOverview(key api.Key, t *tally) contract.GroupOverview {
	return contract.GroupOverview{Group: key, Phase: t.phase(), Clusters: t.clusters(), Pairs: t.counts(pairsIn)}
}

func (f *Fleet) profileOverview(key api.Key, t *tally) contract.ProfileOverview {
	p := contract.ProfileOverview{
		Profile: key, Phase: t.phase(), State: t.worst(), Clusters: t.counts(pairsIn),
		NotReady: t.get(notReadyPairs), DryRun: t.get(dryRunPairs), Held: t.get(heldPairs), Paused: t.get(pausedPairs),
	}
	profile := catalog.Lookup[*api.Profile](&f.catalog, key)
	p.Deleted = profile == nil
	if !p.Deleted {
		p.RolledBack = profile.Annotations[api.AnnotationRolledBack]
	}
	return p
}

func (f *Fleet) cellOverview(c *cell) contract.ProfileOverview {
	p := f.profileOverview(c.job.Profile, c.tally)
	p.Message = c.reason()
	return p
}

func (f *Fleet) clusterOverview(m *member) contract.ClusterOverview {
	c := contract.ClusterOverview{
		Cluster: m.key, Labels: m.object.Labels, Phase: m.phase(&m.work), Pairs: m.work.counts(pairsIn),
		Version: cmp.Or(m.connection().Version, m.object.Status.Version), Worker: f.worker(m),
	}
	if m.plan != nil {
		c.Shard, c.Paused = m.plan.Shard, m.plan.Paused
	}
	if m.unreachable() {
		c.Unreachable = m.whyUnreachable()
	}
	return c
}
