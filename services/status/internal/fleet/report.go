package fleet

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func report(head metav1.ObjectMeta, m *member, pair *progress.Pair) *api.ClusterReport {
	r := &api.ClusterReport{
		TypeMeta: api.KindClusterReport.TypeMeta(), ObjectMeta: head,
		Spec: api.ClusterReportSpec{ClusterNamespace: m.key.Namespace, ClusterName: m.key.Name, Profile: pair.Job.Profile},
	}
	status := &r.Status
	for i := range pair.Units {
		u := &pair.Units[i]
		p := preview(u)
		switch u.ID.Feature {
		case api.FeatureHelm:
			if p.Release != nil {
				status.ReleaseReports = append(status.ReleaseReports, *p.Release)
			}
		case api.FeatureResources:
			status.ResourceReports = append(status.ResourceReports, p.Objects...)
		case api.FeatureKustomize:
			status.KustomizeResourceReports = append(status.KustomizeResourceReports, p.Objects...)
		}
	}
	return r
}

// preview is what the unit would do as it is wanted now. One that could not be previewed must not look harmless.
func preview(u *progress.Unit) wire.DryRunReport {
	held := u.Spec != nil && u.Spec.Hold != nil && !u.Inputs.Leaving
	switch {
	case !held && u.Current() && u.Outcome.DryRun != nil:
		return *u.Outcome.DryRun
	case !failing(u.Status):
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
