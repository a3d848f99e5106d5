package queries

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Overview gives the totals and findings of the fleet, or of one profile, cluster or group.
func Overview(f *fold.Fleet, query contract.OverviewQuery) (contract.Overview, error) {
	o := contract.Overview{Position: f.Position, Of: query.Of, Unplanned: !f.Desired.AllPlanned(), Groups: []contract.GroupOverview{}, Profiles: []contract.ProfileOverview{}}
	limit, err := limitOf(query.Limit)
	if err != nil {
		return o, err
	}
	var sum *fold.Sum
	switch of := query.Of; {
	case of == api.Key{}:
		sum = overviewOfFleet(f, &o)
	case of.Kind.IsProfile():
		sum, err = overviewOfProfile(f, &o)
	case of.Kind.IsCluster():
		sum, err = overviewOfCluster(f, &o)
	case of.Kind == api.KindClusterGroup:
		sum, err = overviewOfGroup(f, &o)
	default:
		err = fmt.Errorf("%s is no profile, cluster or ClusterGroup", of)
	}
	if err != nil {
		return o, err
	}
	o.Clusters, o.Work = sum.Tally.Clusters(), sum.Tally.Work()
	addFindings(&o, &f.Clusters, sum.Findings, limit)
	slices.SortFunc(o.Groups, func(a, b contract.GroupOverview) int {
		return cmp.Or(worstFirst(a.Phase, b.Phase), a.Group.Compare(b.Group))
	})
	slices.SortFunc(o.Profiles, func(a, b contract.ProfileOverview) int {
		return cmp.Or(worstFirst(a.Phase, b.Phase), a.Profile.Compare(b.Profile))
	})
	o.Groups, o.More.Groups = cut(o.Groups, limit)
	o.Profiles, o.More.Profiles = cut(o.Profiles, limit)
	return o, nil
}

func worstFirst(a, b contract.Phase) int { return cmp.Compare(fold.ClustersIn(a), fold.ClustersIn(b)) }

// overviewOfFleet, like the three functions after it, adds the groups and profiles, and returns the sum to show.
func overviewOfFleet(f *fold.Fleet, o *contract.Overview) *fold.Sum {
	for _, g := range f.Totals.Groups {
		o.Groups = append(o.Groups, groupOverview(g.Key, &g.Tally))
	}
	o.Profiles = append(o.Profiles, profileOverviews(f)...)
	return &f.Totals.Sum
}

func overviewOfGroup(f *fold.Fleet, o *contract.Overview) (*fold.Sum, error) {
	g := f.Totals.Groups[o.Of]
	if g == nil {
		return nil, unknown(f, o.Of)
	}
	o.Groups = append(o.Groups, groupOverview(g.Key, &g.Tally))
	for profile, part := range g.Profiles {
		if part.Tally.Worst() != "" {
			o.Profiles = append(o.Profiles, profileOverview(f, profile.Key, &part.Tally))
		}
	}
	return &g.Sum, nil
}

func overviewOfCluster(f *fold.Fleet, o *contract.Overview) (*fold.Sum, error) {
	c, err := storedCluster(f, o.Of)
	if err != nil {
		return nil, err
	}
	o.Cluster = new(clusterOverview(&f.Roster, c))
	for _, g := range c.Groups {
		o.Groups = append(o.Groups, groupOverview(g.Key, &g.Tally))
	}
	sum := new(fold.Sum)
	sum.Count(c, c.Own, +1)
	for _, cell := range c.Present() {
		sum.Count(c, cell.Share, +1)
		o.Profiles = append(o.Profiles, cellOverview(f, cell))
	}
	return sum, nil
}

func overviewOfProfile(f *fold.Fleet, o *contract.Overview) (*fold.Sum, error) {
	if err := knownProfile(f, o.Of); err != nil {
		return nil, err
	}
	profile := f.Totals.Profile(o.Of)
	o.Profiles = append(o.Profiles, profileOverview(f, o.Of, &profile.Tally))
	for _, g := range f.Totals.Groups {
		if part := g.Profiles[profile]; part != nil && part.Tally.Worst() != "" {
			o.Groups = append(o.Groups, groupOverview(g.Key, asClusters(part.Tally)))
		}
	}
	// What troubles a whole cluster troubles its profiles too, but for orphans, which are other profiles'.
	sum := &fold.Sum{Tally: *asClusters(profile.Tally)}
	for c := range f.Totals.Troubled {
		if profile.Cell(c) != nil {
			troubles := slices.DeleteFunc(slices.Clone(c.Own.Troubles), func(t fold.Trouble) bool { return t.Kind == contract.FindingOrphaned })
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

func groupOverview(key api.Key, t *fold.Tally) contract.GroupOverview {
	return contract.GroupOverview{Group: key, Phase: t.Phase(), Clusters: t.Clusters(), Pairs: t.Pairs()}
}

// profileOverviews has the stored profiles, and the deleted ones that are yet to leave some cluster.
func profileOverviews(f *fold.Fleet) (all []contract.ProfileOverview) {
	for key := range keys(f, api.KindClusterProfile, api.KindProfile) {
		if p := profileOverview(f, key, &f.Totals.Profile(key).Tally); !p.Deleted || p.Clusters.Total > 0 {
			all = append(all, p)
		}
	}
	return all
}

func profileOverview(f *fold.Fleet, key api.Key, t *fold.Tally) contract.ProfileOverview {
	profile := catalog.Lookup[*api.Profile](&f.Desired.Catalog, key)
	p := contract.ProfileOverview{
		Profile: key, Phase: t.Phase(), State: t.Worst(), Clusters: t.Pairs(), Deleted: profile == nil,
		NotReady: t.Get(fold.NotReadyPairs), DryRun: t.Get(fold.DryRunPairs), AwaitsApproval: t.Get(fold.PairsAwaitingApproval), Paused: t.Get(fold.PausedPairs),
	}
	if profile != nil {
		p.RolledBack = profile.Annotations[api.AnnotationRolledBack]
	}
	return p
}

func cellOverview(f *fold.Fleet, cell *fold.Cell) contract.ProfileOverview {
	p := profileOverview(f, cell.Job.Profile, cell.Tally)
	p.Message = cell.Reason()
	return p
}

func clusterOverview(roster *fold.Roster, c *fold.Cluster) contract.ClusterOverview {
	o := contract.ClusterOverview{
		Cluster: c.Key, Labels: c.Object.Labels, Phase: c.Phase(&c.Work), Pairs: c.Work.Pairs(), Unreachable: c.Unreachable(),
		Version: cmp.Or(c.Connection().Version, c.Object.Status.Version), Worker: roster.WorkerOf(c.Key),
	}
	if c.Plan != nil {
		o.Shard, o.Paused = c.Plan.Shard, c.Plan.Paused
	}
	return o
}

const (
	mostExamples = 5
	mostProfiles = 10
)

var findingOrder = []contract.FindingKind{
	contract.FindingAwaitsApproval, contract.FindingFailed, contract.FindingUnreachable, contract.FindingStuck,
	contract.FindingNotReady, contract.FindingPaused, contract.FindingOrphaned, contract.FindingTwin,
}

// addFindings lists the most widespread findings of each kind, and counts the rest.
func addFindings(o *contract.Overview, all *fold.Clusters, findings map[fold.Cause]*fold.Finding, limit int) {
	byKind := map[contract.FindingKind][]fold.Cause{}
	for cause := range findings {
		byKind[cause.Kind] = append(byKind[cause.Kind], cause)
	}
	o.Findings = []contract.Finding{}
	for _, kind := range findingOrder {
		slices.SortFunc(byKind[kind], func(a, b fold.Cause) int {
			return cmp.Or(len(findings[b].Clusters)-len(findings[a].Clusters), cmp.Compare(a.Pattern, b.Pattern))
		})
		causes, rest := cut(byKind[kind], limit)
		if rest > 0 {
			if o.More.Findings == nil {
				o.More.Findings = map[contract.FindingKind]int{}
			}
			o.More.Findings[kind] = rest
		}
		for _, cause := range causes {
			found := findings[cause]
			listed := contract.Finding{Kind: kind, Message: fold.CommonMessage(found.Messages, cause.Pattern), ClusterCount: len(found.Clusters), ProfileCount: len(found.Profiles)}
			listed.Profiles, _ = cut(slices.SortedFunc(maps.Keys(found.Profiles), api.Key.Compare), mostProfiles)
			for _, c := range fold.First(all, mostExamples, found.Clusters) {
				listed.Examples = append(listed.Examples, example(c, cause, o.Of))
			}
			o.Findings = append(o.Findings, listed)
		}
	}
}

// example finds a trouble that the cluster is known to have. In the overview of a profile, it is not another profile's.
func example(c *fold.Cluster, cause fold.Cause, of api.Key) contract.Example {
	fits := func(t fold.Trouble) bool {
		return t.Cause == cause && (!of.Kind.IsProfile() || t.Profile == of || t.Profile == api.Key{})
	}
	troubles := c.Own.Troubles
	for i := 0; !slices.ContainsFunc(troubles, fits); i++ {
		troubles = c.Cells[i].Troubles
	}
	found := troubles[slices.IndexFunc(troubles, fits)]
	return contract.Example{Cluster: c.Key, Profile: found.Profile, Unit: found.Unit, Message: found.Message}
}
