package plan

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Steer has the next Replan carry out the approvals, retries and redeployments of a change.
func (f *Fleet) Steer(number api.ChangeNumber, steering wire.Steering) {
	if approval := steering.Approval; approval != nil {
		f.guard.approvals = append(f.guard.approvals, *approval)
		for _, cluster := range f.waiting() {
			f.dirty[cluster] = true
		}
	}
	for _, grant := range steering.Grants {
		f.grant(grant)
	}
	for _, scope := range steering.Retry {
		f.retries[scope], f.dirty[scope.Cluster] = number, true
	}
	for _, scope := range steering.Redeploy {
		f.redeploys[scope], f.dirty[scope.Cluster] = number, true
	}
}

// Deploying lists the pairs within a scope that have something to write.
func (f *Fleet) Deploying(scope api.Scope) (pairs []api.Scope) {
	for _, cluster := range slices.SortedFunc(maps.Keys(f.plans), api.Key.Compare) {
		for _, job := range f.plans[cluster].Jobs {
			if scope.Covers(job.Profile, cluster) && !job.IsLeaving() && !job.DryRun && job.Revision != "" {
				pairs = append(pairs, api.Scope{Profile: job.Profile, Cluster: cluster})
			}
		}
	}
	return pairs
}

// Changed lists the releases that others have changed, by cluster.
func (f *Fleet) Changed() (changed []contract.ChangedRelease) {
	for cluster := range f.plans {
		if report := f.report(cluster); report != nil {
			changed = append(changed, report.Changed...)
		}
	}
	slices.SortStableFunc(changed, func(a, b contract.ChangedRelease) int { return a.Cluster.Compare(b.Cluster) })
	return changed
}

// Failing lists what has failed within a scope: pairs, and with no profile the clusters that do not answer.
func (f *Fleet) Failing(scope api.Scope) (failing []api.Scope) {
	for _, cluster := range slices.SortedFunc(maps.Keys(f.plans), api.Key.Compare) {
		report := f.report(cluster)
		if report == nil {
			continue
		}
		concerned := scope.Profile == api.Key{} && scope.Covers(api.Key{}, cluster)
		for _, job := range f.plans[cluster].Jobs {
			if !scope.Covers(job.Profile, cluster) {
				continue
			}
			// What waits since a restore may only have been unreadable then.
			waits := slices.ContainsFunc(report.Diverged, func(d wire.Divergence) bool { return d.Profile == job.Profile })
			concerned = true
			if waits || slices.Contains(report.Failing, job.Profile) {
				failing = append(failing, api.Scope{Profile: job.Profile, Cluster: cluster})
			}
		}
		if concerned && report.Connection.Failures > 0 {
			failing = append(failing, api.Scope{Cluster: cluster})
		}
	}
	return failing
}

// Knows reports whether a profile is stored, or has a job or a dependent on some cluster.
func (f *Fleet) Knows(profile api.Key) bool {
	return f.profiles[profile] != nil || f.spreads[profile] != nil
}

func (f *Fleet) fails(at pair) bool {
	report := f.report(at.cluster)
	return report != nil && slices.Contains(report.Failing, at.profile)
}

// pausesIn gives each paused scope the reason that status shows.
func pausesIn(stored *catalog.Catalog) map[api.Scope]string {
	pauses := map[api.Scope]string{}
	for _, entry := range stored.All(api.KindPause) {
		spec := entry.Object.(*api.Pause).Spec
		pauses[spec.Scope] = spec.String() + " is paused by " + spec.By
		if spec.Reason != "" {
			pauses[spec.Scope] += ": " + spec.Reason
		}
	}
	return pauses
}

// touchPauses marks the clusters on which a pause has begun or ended.
func (f *Fleet) touchPauses() {
	before := f.pauses
	f.pauses = pausesIn(f.stored)
	for _, scopes := range []map[api.Scope]string{before, f.pauses} {
		for scope := range scopes {
			switch {
			case before[scope] == f.pauses[scope]:
			case scope.Cluster != api.Key{}:
				f.dirty[scope.Cluster] = true
			case scope.Profile != api.Key{}:
				f.touchConcerned(scope.Profile)
			default:
				for cluster := range f.plans {
					f.dirty[cluster] = true
				}
			}
		}
	}
}
