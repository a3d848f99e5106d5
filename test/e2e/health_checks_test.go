package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// lightsScript returns every ConfigMap, as the scripts for `sveltosctl show resources` do.
const lightsScript = `function evaluate()
  local statuses = {}
  for _, resource in ipairs(resources) do
    local status = "Healthy"
    if resource.data.value ~= "green" then status = "Degraded" end
    table.insert(statuses, {resource=resource, status=status, message="it is " .. resource.data.value})
  end
  local hs = {}
  if #statuses > 0 then hs.resources = statuses end
  return hs
end`

func healthCheckOf(name, kind, script string) string {
	return document("lib.projectsveltos.io/v1beta1", "HealthCheck", "name: "+name, []string{
		"collectResources: true", `resourceSelectors: [{group: "", version: v1, kind: ` + kind + ", namespace: $NS, name: light}]",
		"evaluateHealth: |\n  " + strings.ReplaceAll(script, "\n", "\n  "),
	})
}

// checkOfAll is the ClusterHealthCheck prod, with a check of the add-ons and one for each HealthCheck.
func checkOfAll(selector string, healthChecks ...string) string {
	checks := "{name: addons, type: Addons}"
	for _, name := range healthChecks {
		checks += fmt.Sprintf(", {name: %s, type: HealthCheck, livenessSourceRef: {apiVersion: lib.projectsveltos.io/v1beta1, kind: HealthCheck, name: %[1]s}}", name)
	}
	return document("lib.projectsveltos.io/v1beta1", "ClusterHealthCheck", "name: prod", []string{selector, "livenessChecks: [" + checks + "]", "notifications: []"})
}

// setLight takes the inside of a JSON string.
func (c *cluster) setLight(colour string) {
	c.kubectl(join(namespace("$NS"), `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "$NS", "name": "light"}, "data": {"value": "`+colour+`"}}`), "apply", "-f", "-")
}

func (f *fleet) awaitOutput(args string, parts ...string) (output string) {
	f.t.Helper()
	f.eventually(func() error {
		output = f.try("", strings.Fields(args)...).String()
		return missing(output, parts...)
	})
	return output
}

func TestHealthChecksAreJudgedShownAndTold(t *testing.T) {
	const lights = "HealthCheck:lights of ClusterHealthCheck prod "
	f := newFleet(t, fastProbes, "--alert-delay=1s")
	c := f.addProxiedCluster("a", bare)
	f.serve("status", "--alert-delay=1s")
	f.deploy(source("web", gadgetDefinition, gadget("web", "")), profile("web", everywhere, policyRefs("web")))
	c.setLight("green")
	f.apply(checkOfAll(everywhere, "lights"))
	f.awaitOutput("get chc -o wide", "Unknown", "HealthCheck lights does not exist")
	f.apply(healthCheckOf("lights", "ConfigMap", lightsScript))
	f.awaitNotice("healthcheck.passed", lights+"passes on default/a")
	f.awaitNotice("healthcheck.passed", "Addons:addons of ClusterHealthCheck prod passes on default/a")
	equal(f, "passing clusters", get[api.ClusterHealthCheck](f, "chc", "prod").Status.Passing, 1)

	// The add-on has only just been deployed, so it gets the five seconds of a rollout.
	c.setGadget("web", "False", "the database is away")
	c.setLight(`red\u001b[2J`)
	f.awaitNotice("healthcheck.failed", lights+"fails on default/a: ConfigMap "+f.ns+"/light is Degraded: it is red")
	shown := f.run("get", "resources", "--kind=configmap", "--cluster=a") + f.run("status") + f.run("get", "resources", "lights", "--full")
	f.mentions(shown, "Degraded", `it is red\u001b[2J`, "Failing checks", "tender get resources --failing", "kind: ConfigMap")
	f.omits(shown+f.run("events")+f.run("get", "chc", "-o", "wide"), "\x1b")
	f.mentions(f.try("", "get", "resources", "--group=apps").String(), "No resources found")
	f.mentions(f.fail("", "get", "resources", "ligths"), "not found", "lights")
	f.awaitNotice("addon.down", "ClusterProfile web is down on default/a: Gadget "+f.ns+"/web: the database is away")
	f.awaitOutput("get chc prod -o yaml", "ClusterProfile web is down")

	c.setGadget("web", "True", "")
	c.kubectl("", "create", "secret", "generic", "light", "--from-literal=value=hunter2-hunter2")
	f.apply(healthCheckOf("keys", "Secret", lightsScript), checkOfAll(everywhere, "lights", "keys"))
	f.awaitNotice("addon.up", "ClusterProfile web is ready again on default/a")
	f.awaitNotice("healthcheck.failed", "Secret "+f.ns+"/light is Degraded: the message may quote a Secret")
	const encoded = "aHVudGVyMi1odW50ZXIy"
	admin, err := os.ReadFile(filepath.Join(f.tender.Home(), "token"))
	f.must(err)
	viewer := strings.TrimSpace(f.run("token", "create", "wall", "--role=viewer"))
	asViewer := f.try("", "get", "resources", "-o", "yaml", "--server", f.server.HTTP, "--token", viewer).String()
	f.mentions(asViewer, "kind: Secret", "it is red", "partly withheld")
	f.omits(asViewer+f.run("get", "healthcheckreports,chc", "-o", "yaml")+f.run("status")+f.run("events")+f.server.Log(), encoded, "hunter2")
	f.mentions(f.fail("", "get", "resources", "--reveal", "--server", f.server.HTTP, "--token", viewer), "admin")
	f.mentions(f.run("get", "resources", "keys", "--reveal", "--server", f.server.HTTP, "--token", strings.TrimSpace(string(admin))), "it is "+encoded)

	c.proxy.Set(sandbox.Refuse)
	f.awaitNotice("healthcheck.failed", lights+"cannot be judged on default/a: the cluster is unreachable")
	f.awaitOutput("get resources lights", "Stale(Degraded)", "warning: the answer to lights is stale on a: the cluster is unreachable")
	equal(f, "notices of the add-on", strings.Count(f.run("events", "--type", "addon.*"), "ClusterProfile web"), 2)
	equal(f, "notices of the failure", strings.Count(f.run("events"), lights+"fails"), 1)
}

func healthChecksReportToTheManagementCluster(f *fleet, h *hub) {
	h.startBridge()
	c := h.register("a", bare)
	h.do("label", "sveltoscluster", "a", "env=test")
	c.setLight("red")
	h.apply(healthCheckOf("lights", "ConfigMap", lightsScript), checkOfAll(everywhere, "lights"))
	h.awaitText("get clusterhealthcheck prod -o yaml", "type: HealthCheck:lights", "severity: Warning", "failing: 1", "it is red")
	h.awaitText("get healthcheckreport sveltos--lights--a -o yaml", "healthStatus: Degraded", "phase: Processed", "resource: ey")

	c.setLight("green")
	h.do("wait", "--for=condition=Ready", "clusterhealthcheck/prod", timeoutFlag())
	h.apply(healthCheckOf("lights", "ConfigMap", "function evaluate() return resources[1].spec.absent end"))
	h.awaitText("get clusterhealthcheck prod -o yaml", "reason: NotKnown", "passing: 0", "absent")
	h.awaitText("get healthcheckreport sveltos--lights--a -o yaml", "phase: WaitingForDelivery", "absent")

	h.do("annotate", "clusterhealthcheck", "prod", api.AnnotationPaused+"=true")
	h.awaitText("get clusterhealthcheck prod -o yaml", "type: Paused")
	h.do("delete", "clusterhealthcheck", "prod")
	h.awaitNames("healthcheckreports")
	h.do("delete", "healthcheck", "lights")
	equal(f, "writes to the cluster", c.writes().String(), "")
}
