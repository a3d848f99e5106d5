package documents

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/api"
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
	status.Conditions = profileCondition(d, profile, fold.HeadlineOf(pair), &head)
	if c.Plan.Paused != "" || pair.Job.Paused != "" {
		status.ReconciliationSuspended, status.SuspensionReason = true, "Cluster is paused"
	}
	for i := range pair.Units {
		u := &pair.Units[i]
		status.Units = append(status.Units, u.Status)
		if retry := u.Status.NextRetryTime; !retry.IsZero() && (status.NextReconcileTime.IsZero() || retry.Before(&status.NextReconcileTime)) {
			status.NextReconcileTime = retry
		}
		if release, ok := releaseSummary(u); ok {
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
