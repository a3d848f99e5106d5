package documents_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
)

func TestEachReleaseAnswersForItself(t *testing.T) {
	for name, c := range map[string]struct {
		edit           func(*wire.Outcome)
		state          api.State
		feature        api.FeatureStatus
		failure, ready string
	}{
		"failed": {func(*wire.Outcome) {}, api.StateFailed, api.FeatureFailed, "fault of web/nginx", "False Failed web/nginx: fault of web/nginx"},
		"failed for good": {
			func(o *wire.Outcome) { o.NextRetry = time.Time{} },
			api.StateFailed, api.FeatureFailedNonRetriable, "fault of web/nginx", "False Failed web/nginx: fault of web/nginx",
		},
		"a retry keeps the error": {
			func(o *wire.Outcome) { o.State = api.StateProvisioning },
			api.StateProvisioning, api.FeatureProvisioning, "fault of web/nginx", "False Provisioning web/nginx: fault of web/nginx",
		},
		"a conflict is no failure": {
			func(o *wire.Outcome) { o.State = api.StateConflict },
			api.StateConflict, api.FeatureFailedNonRetriable, "", "False Conflict web/nginx: fault of web/nginx",
		},
		"an error does not outlive its revision": {
			func(o *wire.Outcome) { o.Inputs.Unit = "earlier" },
			api.StatePending, api.FeatureProvisioning, "", "False Pending web/nginx is Pending",
		},
		"a success of another incarnation is none": {
			func(o *wire.Outcome) { o.State, o.Incarnation = api.StateProvisioned, "earlier" },
			api.StatePending, api.FeatureProvisioning, "", "False Pending web/nginx is Pending",
		},
		"fixed": {
			func(o *wire.Outcome) { *o = *fleettest.OutcomeOf("prod", "app", "web/nginx", api.StateProvisioned) },
			api.StateProvisioned, api.FeatureProvisioned, "", "True Provisioned ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := fleettest.New(t)
			w.Add("prod", w.Job("app", "db/postgres", "web/nginx", "quotas"))
			w.Done("prod", "app", "db/postgres")
			w.Done("prod", "app", "quotas")
			nginx := fleettest.OutcomeOf("prod", "app", "web/nginx", api.StateFailed)
			c.edit(nginx)
			w.Outcome(nginx)

			s := w.Summary("app-sveltos-prod")
			fleettest.Same(t, s.HelmReleaseSummaries[0], api.HelmReleaseSummary{
				ReleaseName: "postgres", ReleaseNamespace: "db", Status: "Managing", State: api.StateProvisioned,
				RepoURL: "https://charts.invalid", ChartVersion: "1.0.0",
			})
			release := s.HelmReleaseSummaries[1]
			fleettest.Same(t, []api.State{s.State, s.Units[1].State, release.State}, []api.State{c.state, c.state, c.state})
			fleettest.Same(t, release.FailureMessage, c.failure)
			fleettest.Same(t, release.Status == "Conflict" && release.ConflictMessage != "", c.state == api.StateConflict)
			fleettest.Same(t, []api.FeatureStatus{s.FeatureSummaries[0].Status, s.FeatureSummaries[1].Status}, []api.FeatureStatus{api.FeatureProvisioned, c.feature})
			fleettest.Same(t, fleettest.Ready(s.Conditions), c.ready)
			fleettest.Same(t, !s.NextReconcileTime.IsZero(), c.feature == api.FeatureFailed)
			fleettest.Same(t, s.DeployedGVKs, []api.FeatureKinds{{FeatureID: api.FeatureResources, DeployedGroupVersionKind: []string{"Deployment.v1.apps"}}})
		})
	}
}

func TestDependenciesAreToldInSveltossWords(t *testing.T) {
	w := fleettest.New(t)
	cni, app := w.Job("cni", "c"), fleettest.After(w.Job("app", "a"), "cni")
	w.Add("prod", app)
	fleettest.Same(t, w.Summary("app-sveltos-prod").Dependencies,
		"ClusterProfile cni is a dependency. The ClusterSummary instance for this profile/cluster was not found")
	w.Plan(fleettest.PlanOf("prod", cni, app))
	fleettest.Same(t, w.Summary("app-sveltos-prod").Dependencies, "ClusterProfile cni is a dependency and it is not fully deployed yet")
	fleettest.Same(t, w.Summary("cni-sveltos-prod").Dependencies, "no dependencies")
	w.Done("prod", "cni", "c")
	fleettest.Same(t, w.Summary("app-sveltos-prod").Dependencies, "All dependencies deployed")

	w.Done("prod", "app", "a")
	w.Plan(fleettest.PlanOf("prod", fleettest.Leaving(cni), fleettest.Leaving(app)))
	fleettest.Same(t, w.Summary("cni-sveltos-prod").Dependencies, "app-sveltos-prod still depends on this profile and has not been removed yet")
	fleettest.Same(t, w.Summary("app-sveltos-prod").FeatureSummaries[0].Status, api.FeatureRemoving)
	w.Outcome(fleettest.OutcomeOf("prod", "app", "a", api.StateRemoved))
	if left := w.List(contract.ListQuery{Kind: api.KindClusterSummary}); len(left) != 1 || left[0].GetName() != "cni-sveltos-prod" {
		t.Errorf("after the removal of app there are %v", left)
	}
}

func TestASummaryHasItsProfilesMetadataAndItsOwnAnnotations(t *testing.T) {
	w := fleettest.New(t)
	profile := fleettest.Object[*api.Profile](api.Key{Kind: api.KindProfile, Namespace: "fleet", Name: "app"})
	profile.Labels = map[string]string{"team": "web", api.LabelClusterName: "forged"}
	profile.Annotations = map[string]string{"a": "profile", "b": "profile"}
	own := fleettest.Object[*api.ClusterSummary](catalog.SummaryKey(api.KeyOf(profile), fleettest.ClusterKey("prod")))
	own.Annotations = map[string]string{"b": "own"}
	w.Put(profile, own)
	job := w.Job("app")
	job.Profile, job.Paused = api.KeyOf(profile), "ClusterSummary is paused"
	w.Add("prod", job)

	s := fleettest.Get[*api.ClusterSummary](w, api.KindClusterSummary, "p--app-sveltos-prod")
	fleettest.Same(t, s.Labels, map[string]string{"team": "web", api.LabelClusterName: "prod", api.LabelClusterType: "Sveltos", api.LabelProfileName: "app"})
	fleettest.Same(t, s.Annotations, map[string]string{"a": "profile", "b": "own"})
	fleettest.Same(t, s.Status.ReconciliationSuspended, true)
	fleettest.Same(t, fleettest.Get[*api.Profile](w, api.KindProfile, "app").Annotations, profile.Annotations)
	for query, count := range map[contract.ListQuery]int{{Selector: "team=web"}: 1, {Selector: "team=db"}: 0, {Namespace: "other"}: 0} {
		query.Kind = api.KindClusterSummary
		fleettest.Same(t, len(w.List(query)), count)
	}
}

func TestLongNamesMakeValidAndDistinctLabels(t *testing.T) {
	w := fleettest.New(t)
	long := strings.Repeat("a", 51) + "." + strings.Repeat("b", 150)
	w.Add("prod", w.Job(long+"1"), w.Job(long+"2"))
	for _, name := range []string{long + "1", long + "2"} {
		value := fleettest.Get[*api.ClusterSummary](w, api.KindClusterSummary, name+"-sveltos-prod").Labels[api.LabelClusterProfileName]
		fleettest.Same(t, len(validation.IsValidLabelValue(value)), 0)
		fleettest.Same(t, len(w.List(contract.ListQuery{Kind: api.KindClusterSummary, Selector: api.LabelClusterProfileName + "=" + value})), 1)
	}
}
