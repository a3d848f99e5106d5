package queries

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Overview gives the totals and findings of the fleet, or of one profile, cluster or group.
var Overview = Question[contract.OverviewQuery, *overviewPart, contract.Overview]{"overview", partOfOverview, mergeOverview}

type overviewPart struct {
	Tenant     api.Tenant `json:",omitzero"`
	Tally      fold.Tally
	Findings   []*finding
	Groups     map[api.Key]fold.Tally
	Profiles   profileTotals
	FleetSyncs []contract.FleetSyncOverview
	// Cluster and MemberOf come from the fold that has the cluster asked about. Only its groups are then shown.
	Cluster  *contract.ClusterOverview
	MemberOf []api.Key
}

func partOfOverview(f fold.View, query contract.OverviewQuery) (*overviewPart, error) {
	limit, err := limitOf(query.Limit)
	if err != nil {
		return nil, err
	}
	part := &overviewPart{Tenant: f.Tenant, Groups: map[api.Key]fold.Tally{}, Profiles: profileTotals{}}
	var sum *fold.Sum
	switch of := query.Of; {
	case of == api.Key{}:
		sum = part.ofFleet(f)
	case of.Kind.IsProfile():
		sum, err = part.ofProfile(f, of)
	case of.Kind.IsCluster():
		sum, err = part.ofCluster(f, of)
	case of.Kind == api.KindClusterGroup:
		sum, err = part.ofGroup(f, of)
	default:
		err = fmt.Errorf("%s is no profile, cluster or ClusterGroup", of)
	}
	if err != nil {
		return nil, err
	}
	part.Tally, part.Findings = sum.Tally, append(findingsOf(f, sum, query.Of, limit), promotionFindings(f, query.Of)...)
	part.addFleetSyncs(f, query.Of)
	return part, nil
}

func mergeOverview(query contract.OverviewQuery, b basis, parts []*overviewPart) contract.Overview {
	all := overviewPart{Groups: map[api.Key]fold.Tally{}, Profiles: profileTotals{}}
	for _, part := range parts {
		all.Tally.Add(&part.Tally, +1)
		all.Profiles.add(part.Profiles)
		all.FleetSyncs = append(all.FleetSyncs, part.FleetSyncs...)
		all.Findings, all.MemberOf, all.Cluster = append(all.Findings, part.Findings...), append(all.MemberOf, part.MemberOf...), cmp.Or(all.Cluster, part.Cluster)
		for key, tally := range part.Groups {
			tally.Add(new(all.Groups[key]), +1)
			all.Groups[key] = tally
		}
	}
	o := contract.Overview{
		Position: b.position, Of: query.Of, Tenant: parts[0].Tenant, Unplanned: b.unplanned, Clusters: all.Tally.Clusters(), Work: all.Tally.Work(), Cluster: all.Cluster,
		Groups: []contract.GroupOverview{}, Profiles: []contract.ProfileOverview{},
	}
	for key, t := range all.Groups {
		if all.Cluster == nil || slices.Contains(all.MemberOf, key) {
			o.Groups = append(o.Groups, contract.GroupOverview{Group: key, Phase: t.Phase(), Clusters: t.Clusters(), Pairs: t.Pairs()})
		}
	}
	for key, total := range all.Profiles {
		if key == query.Of || !total.gone() {
			o.Profiles = append(o.Profiles, total.overview(key))
		}
	}
	slices.SortFunc(o.Groups, func(a, b contract.GroupOverview) int {
		return cmp.Or(worstFirst(a.Phase, b.Phase), a.Group.Compare(b.Group))
	})
	slices.SortFunc(o.Profiles, func(a, b contract.ProfileOverview) int {
		return cmp.Or(worstFirst(a.Phase, b.Phase), a.Profile.Compare(b.Profile))
	})
	limit, _ := limitOf(query.Limit) // The parts have checked it.
	o.Groups, o.More.Groups = cut(o.Groups, limit)
	o.Profiles, o.More.Profiles = cut(o.Profiles, limit)
	o.FleetSyncs, o.More.FleetSyncs = cut(all.FleetSyncs, limit)
	addFindings(&o, all.Findings, limit)
	return o
}

func worstFirst(a, b contract.Phase) int { return cmp.Compare(fold.ClustersIn(a), fold.ClustersIn(b)) }

// ofFleet, like the three methods after it, adds the groups and profiles, and returns the sum to show.
func (p *overviewPart) ofFleet(f fold.View) *fold.Sum {
	for key, g := range f.Totals.Groups {
		p.Groups[key] = g.Tally
	}
	p.Profiles = totalsOfFleet(f)
	return &f.Totals.Sum
}

func (p *overviewPart) ofGroup(f fold.View, key api.Key) (*fold.Sum, error) {
	g := f.Totals.Groups[key]
	if g == nil {
		return nil, unknown(f, key)
	}
	p.Groups[key] = g.Tally
	for profile, inGroup := range g.Profiles {
		if inGroup.Tally.Worst() != "" {
			p.Profiles[profile.Key] = totalOf(f, profile.Key, &inGroup.Tally)
		}
	}
	return &g.Sum, nil
}

func (p *overviewPart) ofCluster(f fold.View, key api.Key) (*fold.Sum, error) {
	for _, g := range f.Totals.Groups {
		if g.Key.Namespace == key.Namespace {
			p.Groups[g.Key] = g.Tally
		}
	}
	sum := new(fold.Sum)
	if !f.Partitions.Has(key) {
		return sum, nil
	}
	c, err := storedCluster(f, key)
	if err != nil {
		return nil, err
	}
	p.Cluster, p.Profiles = new(clusterOverview(&f.Roster, c)), totalsOfCluster(f, c)
	for _, g := range c.Groups {
		p.MemberOf = append(p.MemberOf, g.Key)
	}
	sum.Count(c, c.Own, +1)
	for _, cell := range c.Present() {
		sum.Count(c, cell.Share, +1)
	}
	return sum, nil
}

func (p *overviewPart) ofProfile(f fold.View, key api.Key) (*fold.Sum, error) {
	if err := knownProfile(f, key); err != nil {
		return nil, err
	}
	profile := f.Totals.Profile(key)
	p.Profiles[key] = totalOf(f, key, &profile.Tally)
	for _, g := range f.Totals.Groups {
		if inGroup := g.Profiles[profile]; inGroup != nil && inGroup.Tally.Worst() != "" {
			p.Groups[g.Key] = *asClusters(inGroup.Tally)
		}
	}
	// What troubles a whole cluster troubles its profiles too, but for orphans, which are other profiles', and for checks.
	sum := &fold.Sum{Tally: *asClusters(profile.Tally)}
	for c := range f.Totals.Troubled {
		if profile.Cell(c) != nil {
			troubles := slices.DeleteFunc(slices.Clone(c.Own.Troubles), func(t fold.Trouble) bool {
				return t.Kind == contract.FindingOrphaned || t.Kind == contract.FindingCheckFailed || t.Kind == contract.FindingCheckUnknown
			})
			sum.Count(c, fold.Share{Troubles: troubles}, +1)
			sum.Tally[fold.UnreachableClusters] += c.Own.Tally[fold.UnreachableClusters]
		}
	}
	sum.IncludeFindings(&profile.Sum)
	return sum, nil
}

// asClusters reads the tally of one profile as that of its clusters, since it has one pair on each.
func asClusters(t fold.Tally) *fold.Tally {
	failed, unready, nonReady := t[fold.BundlesIn(api.BundleErrApplied)], t[fold.NotReadyPairs], int32(t.NonReadyBundles())
	t[fold.ClustersIn(contract.PhaseFailed)] = failed
	t[fold.ClustersIn(contract.PhaseNotReady)] = unready
	t[fold.ClustersIn(contract.PhaseProgressing)] = nonReady - failed - unready
	t[fold.ClustersIn(contract.PhaseReady)] = int32(t.Pairs().Total) - nonReady
	t[fold.PausedClusters] = t[fold.PausedPairs]
	return &t
}

func clusterOverview(roster *fold.Roster, c *fold.Cluster) contract.ClusterOverview {
	o := contract.ClusterOverview{
		Cluster: c.Key, Labels: c.Object.Labels, Phase: c.Phase(&c.Work), Pairs: c.Work.Pairs(), Unreachable: c.Unreachable(),
		Version: cmp.Or(c.Connection().Version, c.Object.Status.Version), Worker: roster.WorkerOf(c.Key), Agent: c.Agent(),
	}
	if c.Plan != nil {
		o.Shard, o.Paused = c.Plan.Shard, c.Plan.Paused
	}
	return o
}
