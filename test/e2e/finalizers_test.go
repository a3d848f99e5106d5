package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

const slowFinalizer = "example.com/slow"

func slowWidget(name string) string {
	return strings.Replace(widget(name), "metadata: {", "metadata: {finalizers: ["+slowFinalizer+"], ", 1)
}

func operator(name string) string {
	return join("apiVersion: v1\nkind: ServiceAccount\nmetadata: {namespace: $NS, name: "+name+"}", workload("Deployment", name, "", ""))
}

func (c *cluster) finalize(widget string) {
	c.f.t.Helper()
	c.kubectl("", "patch", c.f.expand(widgetsCRD), widget, "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
}

func TestAnOperatorStaysUntilItsResourceIsFinalized(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.create(widgetDefinition("one"))
	c.kubectl("", "wait", "crd", f.expand(widgetsCRD), "--for=condition=Established")
	hook := func(event string) string { return marked("helm.sh/hook: "+event, configMap(event, "1")) }
	f.publish("operator", map[string]string{"templates/a.yaml": join(operator("chart"), slowWidget("chart"), hook("pre-delete"), hook("post-delete"))})
	f.deploy(chartProfile(release{name: "chart", chart: "operator"}),
		source("pruned", operator("pruned"), slowWidget("pruned"), configMap("goes", "1"), configMap("stays", "1")), profile("pruned", everywhere, policyRefs("pruned")),
		source("apart", operator("apart")), profile("apart", everywhere, policyRefs("apart")),
		source("resource", slowWidget("apart")), profile("resource", everywhere, policyRefs("resource")))
	deployed := time.Now()

	f.run("delete", "clusterprofile", "chart")
	f.apply(source("pruned", configMap("stays", "1")))
	f.run("delete", "clusterprofile", "apart", "resource")
	f.omits(c.awaitUnit("chart", releaseUnit("chart"), api.StateRemoving, f.expand("Widget $NS/chart"), slowFinalizer).unit(releaseUnit("chart")).Message, "failed")
	c.awaitUnit("pruned", sourceUnit("pruned"), api.StateRemoving, f.expand("Widget $NS/pruned"), slowFinalizer)
	c.awaitUnit("apart", sourceUnit("apart"), api.StateRemoving, f.expand("Widget $NS/apart"), slowFinalizer)
	f.restart()
	c.settle()
	c.want(values{"stays": "1", "pre-delete": "1"})
	c.wantNoDeletes("deployments")
	c.wantNoDeletes("serviceaccounts")

	c.finalize("chart")
	c.finalize("apart")
	c.awaitGone("deployment", "chart")
	c.awaitGone("deployment", "apart")
	f.run("approve", "pruned")
	f.wait()
	equal(f, "the operator after consent", c.uid("deployment", "pruned"), "")
	c.want(values{"stays": "1", "pre-delete": "1", "post-delete": "1"})
	equal(f, "hooks that were run", len(c.writes().Since(deployed).On("configmaps").Verbs("create")), 2)
}

func TestApprovingAFinalizerLeavesTheCRDThatWouldHang(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(source("web", widgetDefinition("one"), operator("web"), slowWidget("web")), profile("web", everywhere, policyRefs("web")))
	f.run("delete", "clusterprofile", "web")
	f.awaitHeld("web", 1)

	f.run("approve", "--wait", timeoutFlag())
	equal(f, "the operator", c.uid("deployment", "web"), "")
	c.wantNoDeletes("customresourcedefinitions")
}
