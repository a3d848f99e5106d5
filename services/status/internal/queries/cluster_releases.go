package queries

import (
	"errors"
	"slices"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// ClusterReleases gives the releases of a page of clusters, one by one.
var ClusterReleases = Question[contract.ClusterReleasesQuery, clusterReleasesPart, contract.ClusterReleases]{"clusterreleases", partOfClusterReleases, mergeClusterReleases}

type clusterReleasesPart struct {
	// Clusters has a list for each cluster, and none that is empty.
	Clusters [][]contract.ClusterRelease
	More     bool
}

func partOfClusterReleases(f fold.View, query contract.ClusterReleasesQuery) (part clusterReleasesPart, err error) {
	finder, errFilter := newReleaseFinder(f, query.ReleaseFilter)
	limit, errLimit := limitOf(query.Limit)
	after, errContinue := readContinue(query.Continue)
	if err := errors.Join(errFilter, errLimit, errContinue); err != nil {
		return part, err
	}
	for _, c := range finder.clusters {
		if c.Key.Compare(after) <= 0 {
			continue
		}
		var releases []contract.ClusterRelease
		for release := range finder.on(c) {
			if !query.Outdated || release.group.VersionState == contract.VersionOutdated {
				releases = append(releases, clusterRelease(c, release))
			}
		}
		if releases == nil {
			continue
		}
		if len(part.Clusters) == limit {
			part.More = true
			break
		}
		part.Clusters = append(part.Clusters, releases)
	}
	return part, nil
}

func clusterRelease(c *fold.Cluster, found foundRelease) contract.ClusterRelease {
	o := found.Outcome
	release := contract.ClusterRelease{Cluster: c.Key, Profile: o.Profile, Release: o.Unit.Name, Revision: o.Release.Revision, RunningChart: found.group.RunningChart}
	at, planned := c.Position(o.Profile)
	if !planned {
		return release
	}
	units := c.Pair(at).Units
	if i := slices.IndexFunc(units, func(u progress.Unit) bool { return u.ID == o.Unit }); i >= 0 {
		release.State = units[i].Status.State
		if inputs := units[i].Inputs; !inputs.Leaving && !inputs.DryRun {
			release.Wanted = otherwiseWanted(found.Release, release.RunningChart)
		}
	}
	return release
}

// otherwiseWanted is empty if the release runs what is wanted, and for a folder, whose version only workers read.
func otherwiseWanted(release fold.Release, running contract.RunningChart) string {
	wanted := release.Wanted
	// The digests decide first, since a tag may differ from the version that the chart gives itself.
	if wanted == nil || wanted.Origin.Version == "" || wanted.Chart != "" && wanted.Chart == release.Outcome.Release.Chart {
		return ""
	}
	name := wire.ChartIDOf(wanted.Origin).Name
	switch {
	case name != running.Chart && name != redact.Hidden:
		return name + " " + wanted.Origin.Version
	case wanted.Origin.Version != running.Version:
		return wanted.Origin.Version
	}
	return ""
}

func mergeClusterReleases(query contract.ClusterReleasesQuery, b basis, parts []clusterReleasesPart) contract.ClusterReleases {
	var all clusterReleasesPart
	for _, part := range parts {
		all = clusterReleasesPart{append(all.Clusters, part.Clusters...), all.More || part.More}
	}
	slices.SortFunc(all.Clusters, func(a, b []contract.ClusterRelease) int { return a[0].Cluster.Compare(b[0].Cluster) })
	limit, _ := limitOf(query.Limit) // The parts have checked it.
	clusters, rest := cut(all.Clusters, limit)
	answer := contract.ClusterReleases{Position: b.position, Items: append([]contract.ClusterRelease{}, slices.Concat(clusters...)...)}
	if all.More || rest > 0 {
		answer.Continue = continueAfter(clusters[limit-1][0].Cluster)
	}
	return answer
}
