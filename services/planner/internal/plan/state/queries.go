package state

import (
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Deploying lists the pairs of profile and cluster, within a scope, that have something to write.
func (f *Fleet) Deploying(scope api.Scope) (pairs []api.Scope) {
	for _, cluster := range Sorted(f.Plans) {
		for _, job := range f.Plans[cluster].Jobs {
			if scope.Covers(job.Profile, cluster) && !job.IsLeaving() && !job.DryRun && job.Revision != "" {
				pairs = append(pairs, api.Scope{Profile: job.Profile, Cluster: cluster})
			}
		}
	}
	return pairs
}

// Changed lists the releases that others have changed, by cluster.
func (f *Fleet) Changed() (changed []contract.ChangedRelease) {
	for cluster := range f.Plans {
		if report := f.Report(cluster); report != nil {
			changed = append(changed, report.Changed...)
		}
	}
	slices.SortStableFunc(changed, func(a, b contract.ChangedRelease) int { return a.Cluster.Compare(b.Cluster) })
	return changed
}

// Failing lists what has failed within a scope: pairs, and with no profile the clusters that do not answer.
func (f *Fleet) Failing(scope api.Scope) (failing []api.Scope) {
	for _, cluster := range Sorted(f.Plans) {
		report := f.Report(cluster)
		if report == nil {
			continue
		}
		concerned := scope.Profile == api.Key{} && scope.Covers(api.Key{}, cluster)
		for _, job := range f.Plans[cluster].Jobs {
			if !scope.Covers(job.Profile, cluster) {
				continue
			}
			// A unit that waits since a restore may only have been unreadable during the comparison.
			waits := slices.ContainsFunc(report.Diverged, func(d wire.Divergence) bool { return d.Profile == job.Profile })
			concerned = true
			if waits || slices.Contains(report.Failing, job.Profile) {
				failing = append(failing, api.Scope{Profile: job.Profile, Cluster: cluster})
			}
		}
		unknown := scope.Profile == api.Key{} && f.Plans[cluster].Paused == "" && hasUnknownFact(report)
		if concerned && (report.Connection.Failures > 0 || unknown) {
			failing = append(failing, api.Scope{Cluster: cluster})
		}
	}
	return failing
}

func hasUnknownFact(report *wire.Report) bool {
	for _, fact := range report.Facts {
		if fact.Unknown != "" {
			return true
		}
	}
	return false
}

// ClustersOfSummary lists the clusters on which a job has a ClusterSummary of this key.
func (f *Fleet) ClustersOfSummary(key api.Key) (clusters []api.Key) {
	// The summary's name ends in a dash and the cluster's name.
	for _, name, found := strings.Cut(key.Name, "-"); found; _, name, found = strings.Cut(name, "-") {
		for _, kind := range [...]api.Kind{api.KindCluster, api.KindCAPICluster} {
			cluster := api.Key{Kind: kind, Namespace: key.Namespace, Name: name}
			plan := f.Plans[cluster]
			if plan != nil && slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return catalog.SummaryKey(job.Profile, cluster) == key }) {
				clusters = append(clusters, cluster)
			}
		}
	}
	return clusters
}
