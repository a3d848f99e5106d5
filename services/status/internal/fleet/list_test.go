package fleet_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestAProfileCountsItsClustersAndNamesTheWorst(t *testing.T) {
	w := newWorld(t)
	profile := object[*api.Profile](profileKey("app"))
	w.put(profile)
	status := func() api.ProfileStatus { return get[*api.Profile](w, api.KindClusterProfile, "app").Status }
	same(t, ready(status().Conditions), "True NoClusters no cluster matches")

	job := w.job("app", "a")
	w.add("good", job)
	w.done("good", "app", "a")
	same(t, ready(status().Conditions), "True Provisioned ")

	w.add("bad", job)
	w.Outcome(outcomeOf("bad", "app", "a", api.StateFailed))
	w.add("new", job)
	w.add("old", leaving(job))
	removal := outcomeOf("old", "app", "a", api.StateRemoving)
	removal.Inputs = wire.Inputs{Leaving: true}
	w.Outcome(removal)
	same(t, status().Clusters, api.Counts{Total: 4, Provisioned: 1, Pending: 1, Failed: 1, Removing: 1})
	same(t, ready(status().Conditions), "False Failed fleet/bad: a: fault of a")
	same(t, len(status().MatchingClusters), 3)

	profile.Generation, profile.Annotations = 2, map[string]string{api.AnnotationProfilePaused: ""}
	w.store(profile)
	same(t, status().ObservedGeneration, 0)
	same(t, status().Conditions[0].Status, metav1.ConditionUnknown)
	w.Mark(&wire.Mark{Change: w.Stored()})
	same(t, status().ObservedGeneration, 2)
	same(t, status().SuspensionReason, "ClusterProfile is paused")
}

func TestAClustersStatus(t *testing.T) {
	expiring := func(left time.Duration, failure string) wire.Connection {
		return wire.Connection{Reachable: true, Version: version, Expiry: now.Add(left), RenewalFailure: failure, LastSeen: now}
	}
	healthy := func(left time.Duration, warning string) api.ClusterStatus {
		return api.ClusterStatus{
			Ready: true, Version: version, ConnectionStatus: api.ConnectionHealthy, CredentialExpiryTime: metav1.NewTime(now.Add(left)), Warning: warning,
		}
	}
	lost := func(status api.ConnectionStatus) api.ClusterStatus {
		return api.ClusterStatus{
			Ready: true, Version: version, ConnectionStatus: status, ConnectionFailures: 1, FailureMessage: "refused", LastSeenTime: metav1.NewTime(now),
		}
	}
	renewing := api.ClusterSpec{TokenRequestRenewalOption: &api.TokenRenewal{}}
	for name, c := range map[string]struct {
		spec       api.ClusterSpec
		connection wire.Connection
		want       api.ClusterStatus
	}{
		"never seen":          {connection: wire.Connection{Failures: 1, Message: "refused"}, want: api.ClusterStatus{ConnectionFailures: 1, FailureMessage: "refused"}},
		"below the threshold": {connection: unreachable, want: lost(api.ConnectionHealthy)},
		"at the threshold":    {api.ClusterSpec{ConsecutiveFailureThreshold: 1}, unreachable, lost(api.ConnectionDown)},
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
			want: api.ClusterStatus{NextUnpause: metav1.NewTime(now.Add(time.Hour)), NextPause: metav1.NewTime(now.Add(2 * time.Hour))},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			cluster := object[*api.Cluster](clusterKey("prod"))
			cluster.Spec = c.spec
			w.put(cluster)
			w.Report(reportOf("prod", c.connection))
			status := get[*api.Cluster](w, api.KindCluster, "prod").Status
			same(t, status.Conditions[0].Status == metav1.ConditionTrue, c.connection.Reachable)
			status.Conditions, status.ObservedGeneration = nil, 0
			same(t, status, c.want)
		})
	}
}

func TestAClusterThatIsMadeAgainStartsWithNothing(t *testing.T) {
	w := newWorld(t)
	w.add("prod", w.job("app", "a"))
	w.done("prod", "app", "a")
	again := object[*api.Cluster](clusterKey("prod"))
	again.UID = "again"
	w.put(again)
	status := get[*api.Cluster](w, api.KindCluster, "prod").Status
	same(t, status.Conditions[0].Reason, "NotProbed")
	same(t, status, api.ClusterStatus{ObservedGeneration: 1, Conditions: status.Conditions})
	same(t, len(w.list(contract.ListQuery{Kind: api.KindClusterSummary}))+len(w.list(contract.ListQuery{Kind: api.KindClusterConfiguration})), 0)
}

func TestARepositoryShowsItsLastFetch(t *testing.T) {
	w := newWorld(t)
	key := api.Key{Kind: api.KindGitRepository, Namespace: "fleet", Name: "charts"}
	w.put(object[*api.GitRepository](key))
	status := func() api.SourceStatus { return get[*api.GitRepository](w, key.Kind, key.Name).Status }
	same(t, status().Conditions[0].Status, metav1.ConditionUnknown)
	w.Source(&wire.Source{ID: "new", Owner: key, Failure: "no such branch", Time: now.Add(time.Second)})
	w.Source(&wire.Source{ID: "old", Owner: key, Revision: "main@sha1:abc", Time: now})
	same(t, ready(status().Conditions), "False FetchFailed no such branch")
	w.Source(&wire.Source{ID: "new", Gone: true})
	same(t, status().Revision+" "+ready(status().Conditions), "main@sha1:abc True Succeeded ")
}

func TestDryRunIsReportedAndNotInventoried(t *testing.T) {
	w := newWorld(t)
	trial := w.job("trial", "new", "stale", "broken", "web/nginx")
	trial.DryRun = true
	w.add("prod", w.job("app", "db/postgres", "quotas"), trial)
	w.done("prod", "app", "db/postgres")
	w.done("prod", "app", "quotas")
	creation := api.ResourceReport{Resource: api.Resource{Kind: "Service", Name: "api"}, Action: api.ActionCreate}
	install := api.ReleaseReport{ChartName: "nginx", Action: api.ActionInstall}
	for unit, preview := range map[string]*wire.DryRunReport{
		"new": {Objects: []api.ResourceReport{creation}}, "stale": {Objects: []api.ResourceReport{creation}}, "web/nginx": {Release: &install}, "broken": nil,
	} {
		o := outcomeOf("prod", "trial", unit, api.StateProvisioned)
		if preview == nil {
			o = outcomeOf("prod", "trial", unit, api.StateFailed)
		}
		o.Inputs.DryRun, o.DryRun, o.Objects, o.Release = unit != "stale", preview, nil, nil
		w.Outcome(o)
	}

	same(t, len(w.list(contract.ListQuery{Kind: api.KindClusterReport})), 1)
	same(t, get[*api.ClusterReport](w, api.KindClusterReport, "trial--sveltos--prod").Status, api.ClusterReportStatus{
		ReleaseReports:  []api.ReleaseReport{install},
		ResourceReports: []api.ResourceReport{creation, {Resource: api.Resource{Name: "broken"}, Action: api.ActionError, Message: "fault of broken"}},
	})
	at := metav1.NewTime(now)
	same(t, get[*api.ClusterConfiguration](w, api.KindClusterConfiguration, "sveltos--prod").Status.ClusterProfileResources, []api.ProfileResources{{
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

func TestABadQueryIsAnError(t *testing.T) {
	for _, query := range []contract.ListQuery{{Kind: "Pod"}, {Kind: api.KindSecret, Selector: "a in b"}} {
		if _, err := newWorld(t).List(query, now); err == nil {
			t.Errorf("%+v was answered", query)
		}
	}
}
