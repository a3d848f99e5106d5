package documents

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

func summary(d *fold.Desired, head metav1.ObjectMeta, c *fold.Cluster, pair *progress.Pair) *api.ClusterSummary {
	profile := pair.Job.Profile
	s := &api.ClusterSummary{
		TypeMeta: api.KindClusterSummary.TypeMeta(), ObjectMeta: head,
		Spec: api.ClusterSummarySpec{ClusterNamespace: c.Key.Namespace, ClusterName: c.Key.Name, ClusterType: catalog.ClusterType(c.Key), Profile: profile},
		Status: api.ClusterSummaryStatus{
			ObservedGeneration: observedGeneration(d, profile, head.Generation),
			State:              pair.State,
			Dependencies:       dependencies(c.Key, pair),
		},
	}
	if entry := d.Catalog.Get(profile); entry != nil && entry.Frozen != nil {
		s.Spec.ClusterProfileSpec = *entry.Frozen
	} else if entry != nil {
		s.Spec.ClusterProfileSpec = entry.Object.(*api.Profile).Spec
	}
	status := &s.Status
	status.Conditions = profileCondition(d.Unplanned[profile] != 0, fold.HeadlineOf(pair), &head)
	if c.Plan.Paused != "" || pair.Job.Paused != "" {
		status.ReconciliationSuspended, status.SuspensionReason = true, "Cluster is paused"
	}
	for i := range pair.Units {
		u := &pair.Units[i]
		status.Units = append(status.Units, u.Status)
		if retry := u.Status.NextRetryTime; !retry.IsZero() && (status.NextReconcileTime.IsZero() || retry.Before(&status.NextReconcileTime)) {
			status.NextReconcileTime = retry
		}
		if release, ok := releaseSummary(d, u); ok {
			status.HelmReleaseSummaries = append(status.HelmReleaseSummaries, release)
		}
	}
	status.FeatureSummaries, status.DeployedGVKs = featureSummaries(pair)
	return s
}

// dependencies has Sveltos's words, which scripts look for.
func dependencies(cluster api.Key, pair *progress.Pair) string {
	switch other := pair.WaitsFor; {
	case other == api.Key{} && len(pair.Job.DependsOn) == 0:
		return "no dependencies"
	case other == api.Key{}:
		return "All dependencies deployed"
	case pair.Job.IsLeaving():
		return catalog.SummaryKey(other, cluster).Name + " still depends on this profile and has not been removed yet"
	case pair.Missing:
		return fmt.Sprintf("%s %s is a dependency. The ClusterSummary instance for this profile/cluster was not found", other.Kind, other.Name)
	default:
		return fmt.Sprintf("%s %s is a dependency and it is not fully deployed yet", other.Kind, other.Name)
	}
}

var features = []api.Feature{api.FeatureResources, api.FeatureHelm, api.FeatureKustomize}

func featureSummaries(pair *progress.Pair) (summaries []api.FeatureSummary, kinds []api.FeatureKinds) {
	for _, feature := range features {
		var units []*progress.Unit
		for i := range pair.Units {
			if pair.Units[i].ID.Feature == feature {
				units = append(units, &pair.Units[i])
			}
		}
		if units == nil {
			continue
		}
		summaries = append(summaries, featureSummary(feature, pair, units))
		if deployed := deployedKinds(units); deployed != nil {
			kinds = append(kinds, api.FeatureKinds{FeatureID: feature, DeployedGroupVersionKind: deployed})
		}
	}
	return summaries, kinds
}

func featureSummary(feature api.Feature, pair *progress.Pair, units []*progress.Unit) api.FeatureSummary {
	summary := api.FeatureSummary{FeatureID: feature, Status: featureStatus(pair, units)}
	inputs := make([]wire.Inputs, len(units))
	var failures []string
	for i, u := range units {
		inputs[i] = u.Inputs
		if fold.Failing(&u.Status) {
			failures = append(failures, u.ID.Name+": "+u.Status.Message)
			summary.ConsecutiveFailures = max(summary.ConsecutiveFailures, u.Status.Attempts)
		}
		if o := u.Outcome; o != nil && o.State != api.StateProvisioning && o.State != api.StateRemoving {
			summary.LastAppliedTime = later(summary.LastAppliedTime, metav1.NewTime(o.Time))
		}
	}
	summary.Hash = featureHash(pair, inputs).Bytes()
	summary.FailureMessage = strings.Join(failures, "; ")
	summary.ResourceSummaryDeployed = summary.Status == api.FeatureProvisioned && pair.Revision != nil && pair.Revision.RepairDrift
	return summary
}

// featureHash changes with the inputs. A digest of a Secret would let a viewer try passwords against it, so for a
// profile that reads one the job's generation stands in.
func featureHash(pair *progress.Pair, inputs []wire.Inputs) api.Digest {
	if r := pair.Revision; r != nil && !r.AnyDecrypted() && !slices.ContainsFunc(r.Uses, func(key api.Key) bool { return key.Kind.Confidential() }) {
		return wire.DigestOf(inputs)
	}
	return wire.DigestOf(fmt.Sprint(pair.Job.Profile, pair.Job.Generation))
}

// valuesHash changes with the values. As in featureHash, the release's revision stands in for values from a Secret.
func valuesHash(o *wire.Outcome) api.Digest {
	if !o.Confidential && !o.Release.Confidential {
		return o.Release.Values
	}
	return wire.DigestOf(fmt.Sprint(o.Incarnation, o.Unit, o.Release.Revision))
}

func featureStatus(pair *progress.Pair, units []*progress.Unit) api.FeatureStatus {
	some := func(test func(*progress.Unit) bool) bool { return slices.ContainsFunc(units, test) }
	switch {
	case some(func(u *progress.Unit) bool { return u.Status.State == api.StateFailed && !u.Lasting }):
		return api.FeatureFailed
	case some(func(u *progress.Unit) bool { return u.Lasting || u.Status.State == api.StateConflict }):
		return api.FeatureFailedNonRetriable
	case pair.Job.IsLeaving():
		return api.FeatureRemoving
	// A message of the pair's own says that what its units show is not all that is wanted.
	case pair.Message != "", some(func(u *progress.Unit) bool { return u.Status.State != api.StateProvisioned }):
		return api.FeatureProvisioning
	}
	return api.FeatureProvisioned
}

func deployedKinds(units []*progress.Unit) (kinds []string) {
	for _, u := range units {
		if u.Outcome == nil {
			continue
		}
		for _, object := range u.Outcome.Objects {
			if !object.IsRelease() {
				kinds = append(kinds, object.Kind+"."+object.Version+"."+object.Group)
			}
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// releaseName tells a release from a list of checks, whose name has no slash.
func releaseName(id api.UnitID) (namespace, name string, isRelease bool) {
	namespace, name, isRelease = strings.Cut(id.Name, "/")
	return namespace, name, isRelease && id.Feature == api.FeatureHelm
}

func releaseSummary(d *fold.Desired, u *progress.Unit) (api.HelmReleaseSummary, bool) {
	namespace, name, isRelease := releaseName(u.ID)
	origin := u.Chart()
	summary := api.HelmReleaseSummary{
		ReleaseName: name, ReleaseNamespace: namespace, Status: "Managing", State: u.Status.State,
		ChartName: origin.Name, RepositoryName: origin.Repository, RepoURL: origin.URL, ChartVersion: origin.Version,
	}
	running := runningChart(d, u)
	summary.LastCheckedTime = metav1.NewTime(running.CheckedTime)
	if running.NewestVersion != running.Version {
		summary.LatestVersion = running.NewestVersion
	}
	if running.NewestPatch != running.Version {
		summary.LatestPatchVersion = running.NewestPatch
	}
	if o := u.Outcome; o != nil && o.Changed != "" {
		summary.ChartVersion, summary.FailureMessage = running.Version, progress.DescribeChanged(o.Changed)
	}
	if u.Status.State == api.StateConflict {
		summary.Status, summary.ConflictMessage = "Conflict", u.Status.Message
	} else if fold.Failing(&u.Status) {
		summary.FailureMessage = u.Status.Message
	}
	if u.Outcome != nil && u.Outcome.Release != nil {
		summary.ValuesHash = valuesHash(u.Outcome).Bytes()
	}
	return summary, isRelease
}

// runningChart is zero for a unit that has no deployed revision.
func runningChart(d *fold.Desired, u *progress.Unit) contract.RunningChart {
	if !fold.Runs(u.Outcome) {
		return contract.RunningChart{}
	}
	release := fold.Release{Outcome: u.Outcome}
	if u.Spec != nil {
		release.Wanted = u.Spec.Release
	}
	return d.Newest(release.Chart())
}
