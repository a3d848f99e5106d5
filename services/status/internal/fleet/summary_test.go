package fleet_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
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
			func(o *wire.Outcome) { *o = *outcomeOf("prod", "app", "web/nginx", api.StateProvisioned) },
			api.StateProvisioned, api.FeatureProvisioned, "", "True Provisioned ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.add("prod", w.job("app", "db/postgres", "web/nginx", "quotas"))
			w.done("prod", "app", "db/postgres")
			w.done("prod", "app", "quotas")
			nginx := outcomeOf("prod", "app", "web/nginx", api.StateFailed)
			c.edit(nginx)
			w.Outcome(nginx)

			s := w.summary("app-sveltos-prod")
			same(t, s.HelmReleaseSummaries[0], api.HelmReleaseSummary{
				ReleaseName: "postgres", ReleaseNamespace: "db", Status: "Managing", State: api.StateProvisioned,
				RepoURL: "https://charts.invalid", ChartVersion: "1.0.0",
			})
			release := s.HelmReleaseSummaries[1]
			same(t, []api.State{s.State, s.Units[1].State, release.State}, []api.State{c.state, c.state, c.state})
			same(t, release.FailureMessage, c.failure)
			same(t, release.Status == "Conflict" && release.ConflictMessage != "", c.state == api.StateConflict)
			same(t, []api.FeatureStatus{s.FeatureSummaries[0].Status, s.FeatureSummaries[1].Status}, []api.FeatureStatus{api.FeatureProvisioned, c.feature})
			same(t, ready(s.Conditions), c.ready)
			same(t, !s.NextReconcileTime.IsZero(), c.feature == api.FeatureFailed)
			same(t, s.DeployedGVKs, []api.FeatureKinds{{FeatureID: api.FeatureResources, DeployedGroupVersionKind: []string{"Deployment.v1.apps"}}})
		})
	}
}

func TestDependenciesAreToldInSveltossWords(t *testing.T) {
	w := newWorld(t)
	cni, app := w.job("cni", "c"), after(w.job("app", "a"), "cni")
	w.add("prod", app)
	same(t, w.summary("app-sveltos-prod").Dependencies,
		"ClusterProfile cni is a dependency. The ClusterSummary instance for this profile/cluster was not found")
	w.Plan(planOf("prod", cni, app))
	same(t, w.summary("app-sveltos-prod").Dependencies, "ClusterProfile cni is a dependency and it is not fully deployed yet")
	same(t, w.summary("cni-sveltos-prod").Dependencies, "no dependencies")
	w.done("prod", "cni", "c")
	same(t, w.summary("app-sveltos-prod").Dependencies, "All dependencies deployed")

	w.done("prod", "app", "a")
	w.Plan(planOf("prod", leaving(cni), leaving(app)))
	same(t, w.summary("cni-sveltos-prod").Dependencies, "app-sveltos-prod still depends on this profile and has not been removed yet")
	same(t, w.summary("app-sveltos-prod").FeatureSummaries[0].Status, api.FeatureRemoving)
	w.Outcome(outcomeOf("prod", "app", "a", api.StateRemoved))
	if left := w.list(contract.ListQuery{Kind: api.KindClusterSummary}); len(left) != 1 || left[0].GetName() != "cni-sveltos-prod" {
		t.Errorf("after the removal of app there are %v", left)
	}
}

func TestASummaryHasItsProfilesMetadataAndItsOwnAnnotations(t *testing.T) {
	w := newWorld(t)
	profile := object[*api.Profile](api.Key{Kind: api.KindProfile, Namespace: "fleet", Name: "app"})
	profile.Labels = map[string]string{"team": "web", api.LabelClusterName: "forged"}
	profile.Annotations = map[string]string{"a": "profile", "b": "profile"}
	own := object[*api.ClusterSummary](catalog.SummaryKey(api.KeyOf(profile), clusterKey("prod")))
	own.Annotations = map[string]string{"b": "own"}
	w.put(profile, own)
	job := w.job("app")
	job.Profile, job.Paused = api.KeyOf(profile), "ClusterSummary is paused"
	w.add("prod", job)

	s := get[*api.ClusterSummary](w, api.KindClusterSummary, "p--app-sveltos-prod")
	same(t, s.Labels, map[string]string{"team": "web", api.LabelClusterName: "prod", api.LabelClusterType: "Sveltos", api.LabelProfileName: "app"})
	same(t, s.Annotations, map[string]string{"a": "profile", "b": "own"})
	same(t, s.Status.ReconciliationSuspended, true)
	same(t, get[*api.Profile](w, api.KindProfile, "app").Annotations, profile.Annotations)
	for query, count := range map[contract.ListQuery]int{{Selector: "team=web"}: 1, {Selector: "team=db"}: 0, {Namespace: "other"}: 0} {
		query.Kind = api.KindClusterSummary
		same(t, len(w.list(query)), count)
	}
}

func TestLongNamesMakeValidAndDistinctLabels(t *testing.T) {
	w := newWorld(t)
	long := strings.Repeat("a", 51) + "." + strings.Repeat("b", 150)
	w.add("prod", w.job(long+"1"), w.job(long+"2"))
	for _, name := range []string{long + "1", long + "2"} {
		value := get[*api.ClusterSummary](w, api.KindClusterSummary, name+"-sveltos-prod").Labels[api.LabelClusterProfileName]
		same(t, len(validation.IsValidLabelValue(value)), 0)
		same(t, len(w.list(contract.ListQuery{Kind: api.KindClusterSummary, Selector: api.LabelClusterProfileName + "=" + value})), 1)
	}
}

func TestARevisionThatWasMissingIsAskedForAgain(t *testing.T) {
	w := newWorld(t)
	job := w.job("app", "a")
	revision := w.revisions[job.Revision]
	delete(w.revisions, job.Revision)
	w.add("prod", job)
	w.done("prod", "app", "a")
	same(t, w.summary("app-sveltos-prod").State, api.StatePending)
	w.revisions[job.Revision] = revision
	same(t, w.summary("app-sveltos-prod").State, api.StateProvisioned)
	w.Retry()
	if w.Behind() {
		t.Error("a cluster that nothing touched is to be assessed again")
	}
}
