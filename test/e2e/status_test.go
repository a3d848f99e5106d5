package e2e

import (
	"encoding/base64"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

func TestSummaryHasSveltosFields(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(addon("web", "1", everywhere, helmCharts(release{name: "chart"})))
	whole := get[api.ClusterSummary](f, "clustersummary", "web-sveltos-a")
	equal(f, "head", whole.APIVersion+" "+whole.Kind, "config.projectsveltos.io/v1beta1 ClusterSummary")
	equal(f, "labels", whole.Labels, map[string]string{api.LabelClusterName: "a", api.LabelClusterType: "Sveltos", api.LabelClusterProfileName: "web"})
	equal(f, "cluster", whole.Spec.ClusterType+" "+whole.Spec.ClusterNamespace+"/"+whole.Spec.ClusterName, "Sveltos default/a")
	equal(f, "spec", whole.Spec.ClusterProfileSpec, get[api.Profile](f, "clusterprofile", "web").Spec)

	s := c.summary("web")
	equal(f, "Ready", meta.IsStatusConditionTrue(s.Conditions, api.ConditionReady), true)
	equal(f, "observed generation", s.ObservedGeneration, whole.Generation)
	equal(f, "dependencies", s.Dependencies, "no dependencies")
	equal(f, "units", len(s.Units), 2)
	s.wantHealthy("chart", 1)
	for _, id := range []api.Feature{api.FeatureHelm, api.FeatureResources} {
		if feature := s.feature(id); feature.Status != api.FeatureProvisioned || len(feature.Hash) == 0 || feature.LastAppliedTime.IsZero() {
			t.Errorf("want %s Provisioned, with a hash and a time, got %+v", id, feature)
		}
	}
	entry := s.release("chart")
	equal(f, "release", []string{entry.Status, entry.ReleaseNamespace, entry.ChartName, entry.ChartVersion, entry.RepoURL},
		[]string{"Managing", f.ns, "app", "1.0.0", f.repo.URL()})
	f.mentions(f.run("get", "clustersummary", "-o", "yaml"), "ConfigMap.v1.")
	f.mentions(f.run("get", "units"), f.ns+"/chart", sourceUnit("web"), "Provisioned")
}

func TestProfileCountsItsClusters(t *testing.T) {
	f := newFleet(t)
	f.addCluster("good", bare)
	bad := f.addCluster("bad", spare)
	f.apply(sveltosCluster("default", "paused", "paused: true"),
		chartProfile(release{name: "web", values: `fail: "{{ if eq .Cluster.metadata.name "bad" }}broken{{ end }}"`}, "maxConsecutiveFailures: 1"))
	want := api.Counts{Total: 3, Provisioned: 1, Failed: 1, Pending: 1}
	var status api.ProfileStatus
	f.eventually(func() error {
		status = get[api.Profile](f, "clusterprofile", "web").Status
		return unless(status.Clusters == want, "got %+v, want %+v", status.Clusters, want)
	})
	equal(f, "matching clusters", len(status.MatchingClusters), 3)
	equal(f, "the profile is not Ready", meta.IsStatusConditionFalse(status.Conditions, api.ConditionReady), true)
	equal(f, "the summary is not Ready", meta.IsStatusConditionFalse(bad.summary("web").Conditions, api.ConditionReady), true)
}

func TestOldErrorDoesNotOutliveItsRevision(t *testing.T) {
	f := newFleet(t, fastProbes)
	c := f.addProxiedCluster("a", bare)
	f.apply(chartProfile(release{name: "web", values: "fail: first mistake"}))
	c.awaitUnit("web", releaseUnit("web"), api.StateFailed, "first mistake")
	c.proxy.Set(sandbox.Refuse)
	c.awaitConnection(api.ConnectionDown)

	f.apply(chartProfile(release{name: "web", values: "fail: second mistake"}))
	f.apply(chartProfile(release{name: "web", values: "value: good"}))
	c.awaitUnit("web", releaseUnit("web"), api.StatePending)
	f.omits(f.run("get", "clustersummary", "-o", "yaml"), "mistake")

	c.proxy.Set(sandbox.Pass)
	c.awaitUnit("web", releaseUnit("web"), api.StateProvisioned).wantHealthy("web", 1)
}

func TestSecretValuesAppearInNoStatusOrLog(t *testing.T) {
	const password = "hunter2-hunter2"
	f := newFleet(t)
	c := f.addCluster("a", bare)
	from := func(name string) string { return "valuesFrom: [{kind: Secret, name: " + name + "}]" }
	f.apply(
		secretSource("unparsable", "value: ["+password), chartProfile(release{name: "unparsable", more: from("unparsable")}),
		secretSource("echoed", "fail: "+password), chartProfile(release{name: "echoed", more: from("echoed")}),
		secretSource("rejected", "apiVersion: v1\nkind: Secret\nmetadata: {namespace: $NS, name: x}\ndata: ["+password+"]"),
		profile("rejected", everywhere, "policyRefs: [{kind: Secret, name: rejected}]"))
	c.awaitUnit("unparsable", releaseUnit("unparsable"), api.StateFailed)
	c.awaitUnit("echoed", releaseUnit("echoed"), api.StateFailed)
	c.awaitUnit("rejected", "Secret/default/rejected", api.StateFailed)
	refusal := f.fail("apiVersion: v1\nkind: Secret\nmetadata: {name: x}\ndata: {key: "+password+"}", "apply", "-f", "-")
	for _, text := range []string{f.run("get", "clustersummary", "-o", "yaml"), f.run("get", "secret", "-o", "wide"), refusal, f.server.Log()} {
		f.omits(text, password, base64.StdEncoding.EncodeToString([]byte(password)), "PRIVATE KEY")
	}
}
