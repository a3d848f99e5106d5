package e2e

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// rendering is a chart's ConfigMap, named after the release, whose value is a template.
func rendering(value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  value: " + value + "\n"
}

func TestReleasesAreOrdinaryHelmReleases(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.must(f.repo.Publish(suite.app.At("2.0.0")))

	f.deploy(chartProfile(release{name: "web", values: "{value: one, extra: [old]}"}))
	c.want(values{"web": "one", "old": "one"})
	f.mentions(c.helm("list"), "web", "deployed", "app-1.0.0")
	f.mentions(c.helm("get", "values", "web"), "value: one")
	equal(f, "field manager", c.configMap("web").ManagedFields[0].Manager, "helm")

	f.deploy(chartProfile(release{name: "web", version: "2.0.0", values: "value: two"}))
	c.want(values{"web": "two"})
	equal(f, "history", c.history("web"), history{1: "superseded", 2: "deployed"})
	f.mentions(c.helm("list"), "app-2.0.0")

	f.deploy(chartProfile(release{name: "web"}))
	c.want(values{"web": "default"})
	equal(f, "version after a downgrade", c.configMap("web").Data["version"], "1.0.0")
	equal(f, "history, of two by default", c.history("web"), history{2: "superseded", 3: "deployed"})

	f.deploy(profile("web", everywhere, helmCharts(release{name: "renamed"})))
	c.want(values{"renamed": "default"})
	equal(f, "history of a release that left the list", c.history("web"), history{})

	f.withdraw("web")
	c.want(values{})
	f.omits(c.helm("list"), "renamed")
}

func TestValuesThatGoAwayAreGoneUnlessReused(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	both := func(values string) string {
		return profile("web", everywhere, helmCharts(
			release{name: "plain", values: values},
			release{name: "reusing", values: values, more: "options: {upgradeOptions: {reuseValues: true}}"}))
	}
	f.deploy(both("value: set"))
	f.deploy(both(""))
	c.want(values{"plain": "default", "reusing": "set"})
}

func TestValuesFromBeatsValuesAndRedeploysItsUsersAlone(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("merge", map[string]string{
		"values.yaml":      "m: {a: chart, b: chart, c: chart, d: chart}",
		"templates/a.yaml": rendering("{{ with .Values.m }}{{ .a }} {{ .b }} {{ .c }} {{ .d }}{{ end }}"),
	})
	from := "valuesFrom: [{kind: ConfigMap, namespace: default, name: open}, {kind: Secret, namespace: default, name: closed}]"
	f.deploy(source("open", "m: {c: open, d: open}"), secretSource("closed", "m: {d: closed}"),
		profile("web", everywhere, helmCharts(release{name: "user", chart: "merge", values: "m: {b: inline, c: inline}", more: from}, release{name: "other"})))
	c.want(values{"user": "chart inline open closed", "other": "default"})

	f.deploy(source("open", "m: {c: edited}"))
	f.deploy(secretSource("closed", "m: {d: rotated}"))
	c.want(values{"user": "chart inline edited rotated", "other": "default"})
	equal(f, "history of the other release", c.history("other"), history{1: "deployed"})
}

func TestHooksRunAroundTheWait(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	chart := suite.app.At("1.1.0")
	chart.Files["templates/hooks.yaml"] = `{{- range list "pre-install" "post-install" "pre-upgrade" "post-upgrade" "pre-delete" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ . }}
  annotations: {helm.sh/hook: {{ . }}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: hook, image: hook}]
{{- end }}`
	f.must(f.repo.Publish(chart))
	created := func() []string { return c.writes().On("jobs").Verbs("create", "patch").Succeeded().Names() }

	f.apply(chartProfile(release{name: "web", version: "1.1.0", values: "gate: start", more: waiting}))
	c.await(values{"web": "default"})
	c.settle()
	equal(f, "state while the pod is not ready", c.summary("web").State, api.StateProvisioning)
	equal(f, "hooks while the pod is not ready", created(), []string{"pre-install"})

	c.open("start")
	f.wait()
	equal(f, "ready replicas", c.kubectl("", "get", "deployment", "web", "-o", "jsonpath={.status.readyReplicas}"), "1")
	f.deploy(chartProfile(release{name: "web", version: "1.1.0", values: "value: 2"}))
	f.withdraw("web")
	equal(f, "hooks", created(), []string{"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete"})
}

func TestWaitingReleasesHoldUpNoOtherWork(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	var profiles []string
	want := values{}
	for letter := 'a'; letter < 'a'+20; letter++ {
		profiles = append(profiles, chartProfile(release{name: string(letter) + "-slow", values: "gate: never", more: waiting}))
		want[string(letter)+"-slow"] = "default"
	}
	f.apply(profiles...)
	c.await(want)
	f.deploy(chartProfile(release{name: "quick"}))
	equal(f, "history", c.history("quick"), history{1: "deployed"})
}

func TestEachClusterDecidesOnASubchartForItself(t *testing.T) {
	f := newFleet(t)
	chart := sandbox.NewChart("parent", "1.0.0", map[string]string{
		"templates/a.yaml":              rendering("parent"),
		"charts/child/Chart.yaml":       "{apiVersion: v2, name: child, version: 1.0.0}",
		"charts/child/templates/a.yaml": f.expand(configMap("child", "child")),
	})
	chart.Metadata.Dependencies = []sandbox.ChartDependency{{Name: "child", Version: "1.0.0", Condition: "child.enabled"}}
	f.must(f.repo.Publish(chart))
	without := f.addCluster("without", bare)
	f.deploy(chartProfile(release{name: "web", chart: "parent", values: `child: {enabled: {{ eq .Cluster.metadata.name "with" }}}`}))
	with := f.addCluster("with", spare)
	f.wait()
	without.want(values{"web": "parent"})
	with.want(values{"web": "parent", "child": "child"})
}

func TestLookupAndRandomValuesRenderOnce(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("live", map[string]string{
		"templates/a.yaml": rendering(`{{ (lookup "v1" "Namespace" "" "kube-system").metadata.uid }} {{ randAlpha 20 }}`),
	})
	live := release{name: "web", chart: "live"}
	f.deploy(chartProfile(live))
	first := c.values()["web"]
	f.mentions(first, c.kubectl("", "get", "namespace", "kube-system", "-o", "jsonpath={.metadata.uid}")+" ")

	f.deploy(chartProfile(live))
	f.deploy(profile("web", everywhere, helmCharts(live, release{name: "neighbour"})))
	f.run("label", "sveltoscluster", "a", "touched=yes")
	f.restart()
	c.settle()
	c.want(values{"web": first, "neighbour": "default"})
	equal(f, "history", c.history("web"), history{1: "deployed"})
}

func TestReleaseWithAKindThatIsNoLongerServed(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.kubectl(widgetDefinition(""), "create", "-f", "-")
	c.kubectl("", "wait", "--for=condition=Established", "crd/widgets."+f.ns+".example.com", timeoutFlag())
	chart := suite.app.At("0.9.0")
	chart.Files["templates/widget.yaml"] = f.expand(widget(`"{{ .Release.Name }}"`))
	f.must(f.repo.Publish(chart))
	f.deploy(chartProfile(release{name: "upgraded", version: "0.9.0"}), chartProfile(release{name: "removed", version: "0.9.0"}))
	c.kubectl("", "delete", "crd", "widgets."+f.ns+".example.com")

	f.apply(chartProfile(release{name: "upgraded", values: "value: 2"}))
	f.run("delete", "clusterprofile", "removed", "--yes")
	for name, done := range map[string]func(summary) bool{
		"upgraded": func(s summary) bool { return s.State == api.StateProvisioned && c.values()["upgraded"] == "2" },
		"removed":  func(s summary) bool { return s.State == "" && c.values()["removed"] == "" },
	} {
		c.awaitSummary(name, func(s summary) error {
			return unless(done(s) || missing(s.unit(releaseUnit(name)).Message, "Widget", "no longer serve") == nil,
				"want it done, or an error that says that Widget is no longer served, got %+v", s.Units)
		})
	}
}

func TestReleaseRecordOverOneMiBFailsWithItsSize(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	var noise strings.Builder
	for noise.Len() < 2<<20 {
		noise.WriteString(rand.Text())
	}
	f.publish("heavy", map[string]string{"templates/a.yaml": rendering("heavy"), "noise.txt": noise.String()})
	f.apply(chartProfile(release{name: "web", chart: "heavy"}))
	s := c.awaitUnit("web", releaseUnit("web"), api.StateFailed)
	equal(f, "status", s.feature(api.FeatureHelm).Status, api.FeatureFailedNonRetriable)
	if message := s.unit(releaseUnit("web")).Message; !regexp.MustCompile(`[12]\d{6} bytes`).MatchString(message) {
		t.Errorf("want the record's size in: %s", message)
	}
	c.want(values{})
}

func TestMisspeltFieldInAChartIsAnError(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("typo", map[string]string{"templates/a.yaml": rendering("typo") + "imutable: true\n"})
	f.apply(chartProfile(release{name: "web", chart: "typo"}))
	c.awaitUnit("web", releaseUnit("web"), api.StateFailed, "imutable")
	if slices.Contains(c.applied(time.Time{}), "web") {
		t.Error("the object was made without its misspelt field")
	}
}
