package documents_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
)

func TestAProfileCountsItsClustersAndNamesTheWorst(t *testing.T) {
	w := fleettest.New(t)
	profile := fleettest.Object[*api.Profile](fleettest.ProfileKey("app"))
	w.Put(profile)
	status := func() api.ProfileStatus { return fleettest.Get[*api.Profile](w, api.KindClusterProfile, "app").Status }
	fleettest.Same(t, fleettest.Ready(status().Conditions), "True NoClusters no cluster matches")

	job := w.Job("app", "a")
	w.Add("good", job)
	w.Done("good", "app", "a")
	fleettest.Same(t, fleettest.Ready(status().Conditions), "True Provisioned ")

	w.Add("bad", job)
	w.Outcome(fleettest.OutcomeOf("bad", "app", "a", api.StateFailed))
	w.Add("new", job)
	w.Add("old", fleettest.Leaving(job))
	removal := fleettest.OutcomeOf("old", "app", "a", api.StateRemoving)
	removal.Inputs = wire.Inputs{Leaving: true}
	w.Outcome(removal)
	fleettest.Same(t, status().Clusters, api.Counts{Total: 4, Provisioned: 1, Pending: 1, Failed: 1, Removing: 1})
	fleettest.Same(t, fleettest.Ready(status().Conditions), "False Failed fleet/bad: a: fault of a")
	fleettest.Same(t, len(status().MatchingClusters), 3)

	profile.Generation, profile.Annotations = 2, map[string]string{api.AnnotationProfilePaused: ""}
	w.Store(profile)
	fleettest.Same(t, status().ObservedGeneration, 0)
	fleettest.Same(t, status().Conditions[0].Status, metav1.ConditionUnknown)
	w.Desired.Mark(&wire.Mark{Change: w.Desired.Stored()})
	fleettest.Same(t, status().ObservedGeneration, 2)
	fleettest.Same(t, status().SuspensionReason, "ClusterProfile is paused")
}

func TestAClustersStatus(t *testing.T) {
	expiring := func(left time.Duration, failure string) wire.Connection {
		return wire.Connection{Reachable: true, Version: fleettest.Version, Expiry: fleettest.Now.Add(left), RenewalFailure: failure, LastSeen: fleettest.Now}
	}
	healthy := func(left time.Duration, warning string) api.ClusterStatus {
		return api.ClusterStatus{
			Ready: true, Version: fleettest.Version, ConnectionStatus: api.ConnectionHealthy, CredentialExpiryTime: metav1.NewTime(fleettest.Now.Add(left)), Warning: warning,
		}
	}
	lost := func(status api.ConnectionStatus) api.ClusterStatus {
		return api.ClusterStatus{
			Ready: true, Version: fleettest.Version, ConnectionStatus: status, ConnectionFailures: 1, FailureMessage: "refused", LastSeenTime: metav1.NewTime(fleettest.Now),
		}
	}
	renewing := api.ClusterSpec{TokenRequestRenewalOption: &api.TokenRenewal{}}
	for name, c := range map[string]struct {
		spec       api.ClusterSpec
		connection wire.Connection
		want       api.ClusterStatus
	}{
		"never seen":          {connection: wire.Connection{Failures: 1, Message: "refused"}, want: api.ClusterStatus{ConnectionFailures: 1, FailureMessage: "refused"}},
		"below the threshold": {connection: fleettest.Unreachable, want: lost(api.ConnectionHealthy)},
		"at the threshold":    {api.ClusterSpec{ConsecutiveFailureThreshold: 1}, fleettest.Unreachable, lost(api.ConnectionDown)},
		"expires in two days": {connection: expiring(48*time.Hour, ""), want: healthy(48*time.Hour, "")},
		"expires in an hour":  {connection: expiring(time.Hour, ""), want: healthy(time.Hour, "the credential expires at 2026-03-04T13:00:00Z")},
		"expired":             {renewing, expiring(-time.Hour, ""), healthy(-time.Hour, "the credential expired at 2026-03-04T11:00:00Z")},
		"renewal works":       {renewing, expiring(time.Hour, ""), healthy(time.Hour, "")},
		"renewal fails": {
			renewing, expiring(48*time.Hour, "forbidden"),
			healthy(48*time.Hour, "the credential expires at 2026-03-06T12:00:00Z, and its renewal fails: forbidden"),
		},
		"window": {
			spec: api.ClusterSpec{ActiveWindow: &api.ActiveWindow{From: "0 13 * * *", To: "0 14 * * *"}},
			want: api.ClusterStatus{NextUnpause: metav1.NewTime(fleettest.Now.Add(time.Hour)), NextPause: metav1.NewTime(fleettest.Now.Add(2 * time.Hour))},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := fleettest.New(t)
			cluster := fleettest.Object[*api.Cluster](fleettest.ClusterKey("prod"))
			cluster.Spec = c.spec
			w.Put(cluster)
			w.Report(fleettest.ReportOf("prod", c.connection))
			status := fleettest.Get[*api.Cluster](w, api.KindCluster, "prod").Status
			fleettest.Same(t, status.Conditions[0].Status == metav1.ConditionTrue, c.connection.Reachable)
			status.Conditions, status.ObservedGeneration = nil, 0
			fleettest.Same(t, status, c.want)
		})
	}
}

func TestAClusterThatIsMadeAgainStartsWithNothing(t *testing.T) {
	w := fleettest.New(t)
	w.Add("prod", w.Job("app", "a"))
	w.Done("prod", "app", "a")
	again := fleettest.Object[*api.Cluster](fleettest.ClusterKey("prod"))
	again.UID = "again"
	w.Put(again)
	status := fleettest.Get[*api.Cluster](w, api.KindCluster, "prod").Status
	fleettest.Same(t, status.Conditions[0].Reason, "NotProbed")
	fleettest.Same(t, status, api.ClusterStatus{ObservedGeneration: 1, Conditions: status.Conditions})
	fleettest.Same(t, len(w.List(contract.ListQuery{Kind: api.KindClusterSummary}))+len(w.List(contract.ListQuery{Kind: api.KindClusterConfiguration})), 0)
}

func TestARepositoryShowsItsLastFetch(t *testing.T) {
	w := fleettest.New(t)
	key := api.Key{Kind: api.KindGitRepository, Namespace: "fleet", Name: "charts"}
	w.Put(fleettest.Object[*api.GitRepository](key))
	status := func() api.SourceStatus { return fleettest.Get[*api.GitRepository](w, key.Kind, key.Name).Status }
	fleettest.Same(t, status().Conditions[0].Status, metav1.ConditionUnknown)
	w.Desired.Source(&wire.Source{ID: "new", Owner: key, Failure: "no such branch", Time: fleettest.Now.Add(time.Second)})
	w.Desired.Source(&wire.Source{ID: "old", Owner: key, Revision: "main@sha1:abc", Time: fleettest.Now})
	fleettest.Same(t, fleettest.Ready(status().Conditions), "False FetchFailed no such branch")
	w.Desired.Source(&wire.Source{ID: "new", Gone: true})
	fleettest.Same(t, status().Revision+" "+fleettest.Ready(status().Conditions), "main@sha1:abc True Succeeded ")
}

func TestDryRunIsReportedAndNotInventoried(t *testing.T) {
	w := fleettest.New(t)
	dryRun := w.Job("trial", "new", "stale", "broken", "web/nginx")
	dryRun.DryRun = true
	w.Add("prod", w.Job("app", "db/postgres", "quotas"), dryRun)
	w.Done("prod", "app", "db/postgres")
	w.Done("prod", "app", "quotas")
	creation := api.ResourceReport{Resource: api.Resource{Kind: "Service", Name: "api"}, Action: api.ActionCreate}
	install := api.ReleaseReport{ChartName: "nginx", Action: api.ActionInstall}
	for unit, report := range map[string]*wire.DryRunReport{
		"new": {Objects: []api.ResourceReport{creation}}, "stale": {Objects: []api.ResourceReport{creation}}, "web/nginx": {Release: &install}, "broken": nil,
	} {
		o := fleettest.OutcomeOf("prod", "trial", unit, api.StateProvisioned)
		if report == nil {
			o = fleettest.OutcomeOf("prod", "trial", unit, api.StateFailed)
		}
		o.Inputs.DryRun, o.DryRun, o.Objects, o.Release = unit != "stale", report, nil, nil
		w.Outcome(o)
	}

	fleettest.Same(t, len(w.List(contract.ListQuery{Kind: api.KindClusterReport})), 1)
	fleettest.Same(t, fleettest.Get[*api.ClusterReport](w, api.KindClusterReport, "trial--sveltos--prod").Status, api.ClusterReportStatus{
		ReleaseReports:  []api.ReleaseReport{install},
		ResourceReports: []api.ResourceReport{creation, {Resource: api.Resource{Name: "broken"}, Action: api.ActionError, Message: "fault of broken"}},
	})
	at := metav1.NewTime(fleettest.Now)
	fleettest.Same(t, fleettest.Get[*api.ClusterConfiguration](w, api.KindClusterConfiguration, "sveltos--prod").Status.ClusterProfileResources, []api.ProfileResources{{
		ClusterProfileName: "app",
		Features: []api.FeatureInventory{
			{FeatureID: api.FeatureResources, Resources: []api.Resource{
				{Group: "apps", Version: "v1", Kind: "Deployment", Namespace: "ns", Name: "quotas", LastAppliedTime: at, DeploymentType: api.DeploymentRemote},
			}},
			{FeatureID: api.FeatureHelm, Charts: []api.Chart{
				{RepoURL: "https://charts.invalid", ReleaseName: "postgres", Namespace: "db", ChartVersion: "0.9.0", LastAppliedTime: at},
			}},
		},
	}})
}
