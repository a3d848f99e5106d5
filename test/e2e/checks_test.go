package e2e

import (
	"fmt"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

// signal is a ConfigMap that a check of the same name looks at.
func signal(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: %s, labels: {signal: %[1]s}}, data: {value: %s}}", name, value)
}

// signalCheck is a list of one check on a signal.
func signalCheck(list, name string, feature api.Feature, judge string) string {
	return fmt.Sprintf("%s: [{name: %s, featureID: %s, group: '', version: v1, kind: ConfigMap, namespace: $NS, labelFilters: [{key: signal, operation: Equal, value: %[2]s}], %[4]s}]",
		list, name, feature, judge)
}

const (
	greenInCEL = `evaluateCEL: [{name: never, rule: "false"}, {name: green, rule: 'resource.data.value == "green"'}]`
	greenInLua = `script: 'function evaluate() return {healthy = obj.data.value == "green", message = "it is " .. obj.data.value} end'`
)

func TestFourListsOfChecksGateDeploymentAndRemoval(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	has := func(want ...string) {
		t.Helper()
		c.settle()
		found := c.values()
		for _, name := range []string{"before", "healthy", "may-go", "gone"} {
			delete(found, name)
		}
		equal(f, "deployed", fmt.Sprint(found.names()), fmt.Sprint(want))
	}
	f.apply(addon("dependent", "1", everywhere, dependsOn("web")), addon("web", "1",
		signalCheck("preDeployChecks", "before", api.FeatureResources, greenInCEL), signalCheck("validateHealths", "healthy", api.FeatureResources, greenInLua),
		signalCheck("preDeleteChecks", "may-go", api.FeatureResources, greenInLua), signalCheck("postDeleteChecks", "gone", api.FeatureResources, greenInCEL)))
	c.awaitUnit("web", "preDeployChecks", api.StateFailed, "did not fetch any resource")
	c.create(signal("before", "red"), signal("healthy", "red"), signal("may-go", "red"), signal("gone", "red"))
	c.awaitUnit("web", "preDeployChecks", api.StateFailed, "health check 'before' for feature Resources failed", "is not healthy")
	has()

	c.setValue("before", "green")
	c.awaitUnit("web", "validateHealths", api.StateFailed, "it is red")
	f.restart()
	has("web")
	c.setValue("healthy", "green")
	f.wait()
	has("dependent", "web")

	f.run("delete", "clusterprofile", "web", "dependent", "--yes")
	c.awaitUnit("web", "preDeleteChecks", api.StateFailed, "may-go")
	has("web")
	c.setValue("may-go", "green")
	c.awaitUnit("web", "postDeleteChecks", api.StateFailed, "gone")
	has()
	c.deleteMap("gone")
	f.wait()
	equal(f, "state after the removal", c.summary("web").State, "")
}

func TestChecksRunWithTheirFeatureAndAgainAfterAnEdit(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.create(signal("other", "red"), signal("may-go", "red"))
	web := func(releases ...release) string {
		return profile("web", everywhere, helmCharts(releases...), signalCheck("preDeleteChecks", "may-go", api.FeatureHelm, greenInCEL), `validateHealths:
- {name: unused, featureID: Kustomize, version: v1, kind: ConfigMap, evaluateCEL: [{name: never, rule: "false"}]}
- {name: values, featureID: Helm, version: v1, kind: ConfigMap, namespace: $NS, labelFilters: [{key: signal, operation: DoesNotHave}], `+greenInCEL+`}`)
	}
	green := release{name: "web", values: "value: green"}
	f.deploy(web(green))
	f.apply(web(green, release{name: "second", values: "value: red"}))
	c.awaitUnit("web", "validateHealths", api.StateFailed, "second")

	f.apply(web(green))
	c.awaitSummary("web", func(s summary) error { return missing(fmt.Sprint(s.Units), "may-go") })
	equal(f, "a dropped release while its check fails", c.history("second"), history{1: "deployed"})
	c.setValue("may-go", "green")
	f.wait()
	equal(f, "a dropped release", c.history("second"), history{})
}

func TestFaultyCheckFailsByName(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.create(signal("light", "green"))
	for judge, cause := range map[string]string{
		`evaluateCEL: [{name: torn, rule: "resource.data =="}]`:     "torn",
		`evaluateCEL: [{name: texty, rule: "resource.data.value"}]`: "texty",
		`script: "\nfunction evaluate( end"`:                        "line 2",
		`script: "function evaluate() return true end"`:             "table",
	} {
		f.apply(addon("web", "1", everywhere, signalCheck("validateHealths", "light", api.FeatureResources, judge)))
		c.awaitUnit("web", "validateHealths", api.StateFailed, "light", cause)
	}
	c.await(values{"web": "1", "light": "green"})
}

func TestMetricCheckQueriesUntilItPasses(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.create("{apiVersion: v1, kind: Secret, metadata: {name: metrics}, stringData: {token: " + sitePassword + "}}")
	const answer = `{"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [0, "%d"]}]}}`
	prometheus := newPage("")
	f.apply(addon("web", "1", everywhere, fmt.Sprintf(`validateHealths:
- name: errors
  featureID: Resources
  metricSource: {url: %q, secretRef: {namespace: $NS, name: metrics}}
  metricQueries: [{name: rate, query: "sum(rate(errors_total[5m]))"}]
  script: 'function evaluate() return {healthy = metrics.rate < 1, message = "rate " .. metrics.rate} end'`, f.serveHTTP(behindPassword(prometheus)).URL)))
	c.awaitUnit("web", "validateHealths", api.StateFailed, "503")
	prometheus.set(fmt.Sprintf(answer, 7))
	c.awaitUnit("web", "validateHealths", api.StateFailed, "rate 7")
	prometheus.set(fmt.Sprintf(answer, 0))
	f.wait()
}
