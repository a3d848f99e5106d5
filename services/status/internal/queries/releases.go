package queries

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/chartversion"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Releases groups the fleet's Helm releases by the version of the chart that they run.
var Releases = Question[contract.ReleasesQuery, []*contract.ReleaseGroup, contract.Releases]{"releases", partOfReleases, mergeReleases}

// releaseFinder walks through the releases that pass a filter, all but its Outdated. The fold keeps no totals of them,
// since that would take memory for each unit.
type releaseFinder struct {
	fleet    fold.View
	filter   contract.ReleaseFilter
	selector labels.Selector
	clusters []*fold.Cluster
	walker   *fold.ReleaseWalker
	groups   map[fold.Chart]*releaseGroup
	// last has the releases of the cluster before, which like clusters share.
	last []foundRelease
}

type foundRelease struct {
	fold.Release
	group *releaseGroup
}

type releaseGroup struct {
	contract.ReleaseGroup
	passes      bool
	lastCluster *fold.Cluster
	lastProfile api.Key
	profiles    map[api.Key]bool
}

func newReleaseFinder(f fold.View, filter contract.ReleaseFilter) (*releaseFinder, error) {
	selector, err := parseSelector(filter.Selector)
	finder := &releaseFinder{fleet: f, filter: filter, selector: selector, walker: f.WalkReleases(), groups: map[fold.Chart]*releaseGroup{}}
	switch {
	case err != nil:
	case filter.Cluster == api.Key{}:
		finder.clusters = f.Clusters.Sorted()
	case f.Partitions.Has(filter.Cluster):
		var c *fold.Cluster
		c, err = storedCluster(f, filter.Cluster)
		finder.clusters = []*fold.Cluster{c}
	}
	return finder, err
}

func (r *releaseFinder) on(c *fold.Cluster) iter.Seq[foundRelease] {
	return func(yield func(foundRelease) bool) {
		if !r.selector.Matches(labels.Set(c.Object.Labels)) {
			return
		}
		at := 0
		for release := range r.walker.On(c) {
			if at == len(r.last) {
				r.last = append(r.last, foundRelease{})
			}
			if last := r.last[at]; last.group == nil || !last.RunsAs(release) {
				r.last[at] = foundRelease{release, r.groupOf(release.Chart())}
			}
			group := r.last[at].group
			at++
			if group.passes && !yield(foundRelease{release, group}) {
				return
			}
		}
	}
}

func (r *releaseFinder) groupOf(chart fold.Chart) *releaseGroup {
	group := r.groups[chart]
	if group == nil {
		group = &releaseGroup{profiles: map[api.Key]bool{}}
		group.passes = fits(r.filter.Chart, chart.Name) && fits(r.filter.Repository, chart.Repository) && fits(r.filter.Version, chart.Version)
		group.RunningChart = r.fleet.Desired.Newest(chart)
		r.groups[chart] = group
	}
	return group
}

// partOfReleases gives all the profiles of each group, so that the sum can count them.
func partOfReleases(f fold.View, query contract.ReleasesQuery) (part []*contract.ReleaseGroup, err error) {
	finder, err := newReleaseFinder(f, query.ReleaseFilter)
	if query.Limit < 0 {
		err = errors.Join(err, errNegativeLimit)
	}
	if err != nil {
		return nil, err
	}
	for _, c := range finder.clusters {
		for release := range finder.on(c) {
			release.group.count(c, release.Outcome.Profile)
		}
	}
	for _, group := range finder.groups {
		if group.ReleaseCount > 0 {
			group.Profiles = slices.Collect(maps.Keys(group.profiles))
			part = append(part, &group.ReleaseGroup)
		}
	}
	return part, nil
}

// count must get the clusters in order.
func (g *releaseGroup) count(c *fold.Cluster, profile api.Key) {
	g.ReleaseCount++
	if profile != g.lastProfile {
		g.lastProfile, g.profiles[profile] = profile, true
	}
	if c == g.lastCluster {
		return
	}
	g.lastCluster = c
	g.ClusterCount++
	if len(g.Clusters) < mostExamples {
		g.Clusters = append(g.Clusters, c.Key)
	}
}

func mergeReleases(query contract.ReleasesQuery, b basis, parts [][]*contract.ReleaseGroup) contract.Releases {
	var sums []*contract.ReleaseGroup
	for _, group := range slices.SortedStableFunc(slices.Values(slices.Concat(parts...)), compareGroups) {
		if len(sums) == 0 || compareGroups(sums[len(sums)-1], group) != 0 {
			sums = append(sums, group)
			continue
		}
		sum := sums[len(sums)-1]
		sum.ReleaseCount += group.ReleaseCount
		sum.ClusterCount += group.ClusterCount
		sum.Clusters, sum.Profiles = append(sum.Clusters, group.Clusters...), append(sum.Profiles, group.Profiles...)
	}
	answer := contract.Releases{Position: b.position, Items: []contract.ReleaseGroup{}}
	for _, sum := range sums {
		if sum.VersionState == contract.VersionUnknown {
			answer.Unknown++
		}
		if query.Outdated && sum.VersionState != contract.VersionOutdated {
			continue
		}
		answer.Total++
		if query.Limit > 0 && answer.Total > query.Limit {
			continue
		}
		profiles := fold.SortedKeys(sum.Profiles)
		sum.ProfileCount = len(profiles)
		sum.Profiles, _ = cut(profiles, mostProfiles)
		sum.Clusters, _ = cut(fold.SortedKeys(sum.Clusters), mostExamples)
		answer.Items = append(answer.Items, *sum)
	}
	return answer
}

func compareGroups(a, b *contract.ReleaseGroup) int {
	if byChart := cmp.Or(cmp.Compare(a.Chart, b.Chart), cmp.Compare(a.Repository, b.Repository)); byChart != 0 {
		return byChart
	}
	return cmp.Or(chartversion.Compare(b.Version, a.Version), cmp.Compare(a.AppVersion, b.AppVersion))
}
