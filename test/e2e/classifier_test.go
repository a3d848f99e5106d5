package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

const onGPUs = "clusterSelector: {matchLabels: {hardware: gpu}}"

func selectingMap(name string) string {
	return "[{group: '', version: v1, kind: ConfigMap, namespace: $NS, name: " + name + "}]"
}

// gpuClassifier labels the clusters that have a ConfigMap.
func gpuClassifier(name, configMap string) string {
	return document("lib.projectsveltos.io/v1beta1", "Classifier", "name: "+name+", labels: {kit: gpu}", []string{
		"classifierLabels: [{key: hardware, value: gpu}]", "kubernetesVersionConstraints: [{version: '1.20', comparison: GreaterThan}]",
		"deployedResourceConstraint: {resourceSelectors: " + selectingMap(configMap) + "}",
	})
}

func (c *cluster) label(key string) string {
	c.f.t.Helper()
	return get[api.Cluster](c.f, "cluster", c.name).Labels[key]
}

func TestClassifiersLabelClusters(t *testing.T) {
	f := newFleet(t, fastProbes)
	a, b := f.addProxiedCluster("a", bare), f.addCluster("b", spare)
	a.create(configMap("card", "1"))
	b.create()
	// A restore finds marks in all namespaces, so no other test may give a cluster a or b a profile of this name.
	driver := addon("driver", "1", onGPUs)
	f.mentions(f.plan(1, join(gpuClassifier("has-gpu", "card"), driver)), "perhaps more when the classifiers have their answers", "not known yet for 2 clusters")
	f.deploy(gpuClassifier("has-gpu", "card"), driver, classifier("default-classifier", "{key: sveltos-agent, value: present}"))
	a.want(values{"card": "1", "driver": "1"})
	b.want(values{})
	f.shows("get classifiers", "default-classifier True Classified 2 0 0", "has-gpu True Classified 1 0 0")
	f.shows("explain driver a", "Classifier has-gpu sets hardware=gpu", "ConfigMap "+f.ns+"/card in default/a")
	f.shows("explain labels b", "Classifier has-gpu does not set hardware=gpu", "Classifier default-classifier sets sveltos-agent=present")
	f.mentions(f.plan(1, strings.Replace(gpuClassifier("has-gpu", "card"), "value: gpu", "value: tpu", 1)), "which reaches 1 cluster.", "of driver is removed from")
	f.mentions(f.fail("", "label", "cluster", "a", "hardware-"), "is set by Classifier has-gpu")

	f.run("label", "cluster", "b", "hardware=mine")
	b.create(configMap("card", "1"))
	f.shows("get classifier has-gpu -o wide", "LabelConflict", `default/b: hardware: the cluster has this label of its own, with the value "mine"`)

	labelsOutlastNotKnowing(f, a)
	managementObjectsLabel(f, a)
	aFlapIsStopped(f, b)
}

func labelsOutlastNotKnowing(f *fleet, a *cluster) {
	a.proxy.Set(sandbox.Refuse)
	f.shows("get classifier has-gpu -o wide", "NotKnown", "default/a: the cluster is unreachable")
	f.pipe(gpuClassifier("renamed", "card"), "apply", "-f", "-", "--prune", "-l", "kit=gpu", "--yes")
	f.restart()
	f.restoreFromBackup()
	report := get[api.ClassifierReport](f, "classifierreport", "sveltos--renamed--a")
	equal(f, "the report's phase", report.Status.Phase, api.ReportWaiting)
	equal(f, "the report's labels", report.Status.ManagedLabels, []string{"hardware"})
	a.proxy.Set(sandbox.Pass)
	f.shows("explain driver a", "Classifier renamed sets hardware=gpu", "it has found")
	a.settle()
	equal(f, "deletions so far", len(a.deleted(time.Time{})), 0)

	a.deleteMap("card")
	a.await(values{})
	equal(f, "the label", a.label("hardware"), "")
}

func managementObjectsLabel(f *fleet, a *cluster) {
	paid := document("lib.projectsveltos.io/v1beta1", "ManagementClusterClassifier", "name: paid", []string{
		"classifierLabels: [{key: plan, value: paid}]", "matchResources: " + selectingMap("invoice"), `classificationLua: |
  function evaluate(resources)
    local named = {}
    for _, each in ipairs(resources) do
      table.insert(named, {kind = "SveltosCluster", namespace = "default", name = each.data.value})
    end
    return named
  end`,
	})
	f.mentions(f.fail(paid, "apply", "-f", "-", "--wait"), "the management cluster is not registered as mgmt/mgmt")
	management := f.addManagementCluster(workloads)
	management.create(configMap("invoice", "a"))
	f.shows("explain labels a", "ManagementClusterClassifier paid sets plan=paid", "ConfigMap "+f.ns+"/invoice in mgmt/mgmt")
	f.shows("get managementclusterclassifiers", "paid True Classified 1 0 0")
	equal(f, "reports", len(list[api.ClassifierReport](f, "managementclusterclassifierreports")), 1)
	f.run("delete", "managementclusterclassifier", "paid", "--yes")
	equal(f, "the label", a.label("plan"), "")
}

// aFlapIsStopped has a classifier match where an add-on is missing, and a profile bring the add-on there.
func aFlapIsStopped(f *fleet, c *cluster) {
	since := time.Now()
	f.apply(addon("ingress", "1", "clusterSelector: {matchLabels: {needs: ingress, hardware: mine}}"),
		document("lib.projectsveltos.io/v1beta1", "Classifier", "name: lacks-ingress", []string{
			"classifierLabels: [{key: needs, value: ingress}]", "deployedResourceConstraint:", "  resourceSelectors: " + selectingMap("ingress"),
			"  aggregatedClassification: 'function evaluate() return {matching = #resources == 0} end'",
		}))
	awaitStop := func(removals int) {
		f.t.Helper()
		f.shows("get classifier lacks-ingress -o wide", "Flapping", "stopped on default/b", "its own add-on")
		f.wait()
		c.want(values{"card": "1", "ingress": "1"})
		equal(f, "removals", len(c.writes().Since(since).On("configmaps").Verbs("delete").Succeeded()), removals)
	}
	awaitStop(2)
	f.mentions(f.run("retry", "cluster", c.name), "1 stopped classifier")
	awaitStop(4)
}

func TestTakeoverAdoptsTheLabelsOfClassifiers(t *testing.T) {
	f := newStoppedFleet(t)
	h, _ := f.startHub("classifiers")
	h.installCRDs()
	a, b := h.register("a", bare), h.register("b", spare)
	a.create(configMap("card", "1"))
	a.sveltosWrites(a.sveltosMarked("firmware", configMap("firmware", "1")))
	b.create(configMap("card", "1")) // Sveltos has not seen this one yet.
	h.do("label", "sveltoscluster", "a", "hardware=gpu")
	h.apply(gpuClassifier("has-gpu", "card"), addon("firmware", "1", onGPUs), document("lib.projectsveltos.io/v1beta1", "ClassifierReport",
		"namespace: default, name: sveltos--has-gpu--a", []string{"clusterNamespace: default", "clusterName: a", "clusterType: Sveltos", "classifierName: has-gpu", "match: true"}))
	h.do("patch", "classifierreport", "sveltos--has-gpu--a", "--subresource=status", "--type=merge", "-p", `{"status": {"managedLabels": ["hardware"]}}`)

	r := h.preflight()
	equal(f, "exit code of:\n"+r.String(), r.code, 0)
	f.mentions(r.stdout, "cluster default/b, ClusterProfile firmware: Create ConfigMap", "1 write would follow; 1 object")
	f.omits(r.stdout, "Conflicts")

	h.startBridge()
	h.awaitText("get classifier has-gpu -o jsonpath={.status}", `"matching":2`, `"conflicts":0`, api.ReasonClassified)
	h.awaitText("get classifierreport sveltos--has-gpu--a -o jsonpath={.status}", `"managedLabels":["hardware"]`, "Processed")
	b.await(values{"card": "1", "firmware": "1"})
	h.awaitReady("firmware", "Provisioned")
	a.wantNoDeletes("configmaps")

	a.deleteMap("card")
	a.await(values{})
	h.do("label", "sveltoscluster", "a", "zone=north")
	f.eventually(func() error { return unless(a.label("zone") == "north", "the edit has not arrived") })
	equal(f, "the label in Tender", a.label("hardware"), "")
	equal(f, "the label in the management cluster", fromHub[api.Cluster](h, "sveltoscluster", "a").Labels["hardware"], "gpu")
}
