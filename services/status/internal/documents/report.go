package documents

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

func report(head metav1.ObjectMeta, c *fold.Cluster, pair *progress.Pair) *api.ClusterReport {
	r := &api.ClusterReport{
		TypeMeta: api.KindClusterReport.TypeMeta(), ObjectMeta: head,
		Spec: api.ClusterReportSpec{ClusterNamespace: c.Key.Namespace, ClusterName: c.Key.Name, Profile: pair.Job.Profile},
	}
	status := &r.Status
	for i := range pair.Units {
		u := &pair.Units[i]
		dryRun := dryRunOf(u)
		switch u.ID.Feature {
		case api.FeatureHelm:
			if dryRun.Release != nil {
				status.ReleaseReports = append(status.ReleaseReports, *dryRun.Release)
			}
		case api.FeatureResources:
			status.ResourceReports = append(status.ResourceReports, dryRun.Objects...)
		case api.FeatureKustomize:
			status.KustomizeResourceReports = append(status.KustomizeResourceReports, dryRun.Objects...)
		}
	}
	return r
}

// dryRunOf is what the unit would do as it is wanted now. A unit whose dry run has failed must not look harmless.
func dryRunOf(u *progress.Unit) wire.DryRunReport {
	decidedByPlanner := u.HasHold() && !u.Inputs.Leaving
	switch {
	case !decidedByPlanner && u.Current() && u.Outcome.DryRun != nil:
		return *u.Outcome.DryRun
	case !fold.Failing(&u.Status):
		return wire.DryRunReport{}
	}
	action := api.ActionError
	if u.Status.State == api.StateConflict {
		action = api.ActionConflict
	}
	if namespace, name, isRelease := releaseName(u.ID); isRelease {
		return wire.DryRunReport{Release: &api.ReleaseReport{ChartName: name, ReleaseNamespace: namespace, Action: action, Message: u.Status.Message}}
	}
	return wire.DryRunReport{Objects: []api.ResourceReport{{Resource: api.Resource{Name: u.ID.Name}, Action: action, Message: u.Status.Message}}}
}
