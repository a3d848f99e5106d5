package e2e

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

const widgetsCRD = "widgets.$NS.example.com"

func TestContainersThatHoldATeamsObjectsAreLeft(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	others := []string{configMap("one", "1"), configMap("two", "1"), configMap("three", "1"), configMap("four", "1")}
	inOwn := func(document string) string {
		return strings.Replace(document, "namespace: $NS", "namespace: $NS-own", 1)
	}
	inTeams := func(document string) string {
		return strings.Replace(document, "namespace: $NS", "namespace: $NS-team", 1)
	}
	f.deploy(source("web", append(others, widgetDefinition("one"), namespace("$NS-team"), namespace("$NS-own"), inOwn(workload("Deployment", "app", "", "")))...),
		profile("web", everywhere, policyRefs("web")))
	c.kubectl(inTeams(configMap("theirs", "1")), "create", "--namespace="+f.ns+"-team", "-f", "-")
	c.kubectl(widget("theirs"), "create", "-f", "-")
	f.eventually(func() error { return missing(c.kubectl("", "get", "pods", "--namespace="+f.ns+"-own"), "app-") })

	f.inOrder(f.plan(1, source("web", others...)), "delete Namespace $NS-own", "leave Namespace $NS-team: it holds ConfigMap $NS-team/theirs",
		"leave CustomResourceDefinition "+widgetsCRD+": it holds Widget $NS/theirs")
	f.deploy(source("web", others...))
	c.awaitUnit("web", sourceUnit("web"), api.StateProvisioned, f.expand("it holds ConfigMap $NS-team/theirs"), f.expand("it holds Widget $NS/theirs"))
	f.awaitNotice("removal.done", "and left 2 objects")
	// Neither what Kubernetes puts in a namespace, nor the pods of a leaving Deployment, keep one.
	equal(f, "deleted namespaces", c.writes().On("namespaces").Verbs("delete").Names(), []string{f.ns + "-own"})
	c.wantNoDeletes("customresourcedefinitions")
}

func TestAKeptVolumeKeepsTheNamespaceOfAPrerequisite(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	f.publish("db", map[string]string{"templates/a.yaml": join(marked(keepMark, claim("data", "1Gi")), configMap("db", "1"))})
	c.offerVolumes("data")
	f.deploy(source("space", namespace("$NS")), profile("space", policyRefs("space")), chartProfile(release{name: "db", chart: "db"}, dependsOn("space")))
	volume := c.awaitBound("data")

	f.inOrder(f.plan(1, profile("db"), "--delete"), "leave PersistentVolumeClaim $NS/data", "leave Namespace $NS: it holds PersistentVolumeClaim $NS/data")
	f.withdraw("db")
	c.want(values{})
	equal(f, "the claim", c.uid("pvc", "data"), volume)
	c.wantNoDeletes("namespaces")
	f.mentions(f.run("status"), f.expand("Namespace $NS was left, because it holds PersistentVolumeClaim"))
}

func TestContainersThatHoldLocalObjectsOrOrphansAreLeft(t *testing.T) {
	f := newFleet(t)
	mgmt, _ := f.addManagementCluster(bare), f.addCluster("a", spare)
	orphan := "apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: $NS-orphans, name: orphan}"
	spaces := join(source("spaces", namespace("$NS"), namespace("$NS-orphans")), profile("spaces", mgmt.ref(), policyRefs("spaces")))
	f.deploy(spaces)
	f.deploy(source("records", configMap("record", "1")), profile("records", everywhere, "policyRefs: ["+localRef("records")+"]"),
		source("orphan", orphan), profile("orphan", mgmt.ref(), policyRefs("orphan"), "stopMatchingBehavior: LeavePolicies"))
	f.withdraw("orphan")

	f.withdraw("spaces")
	mgmt.wantNoDeletes("namespaces")
	f.mentions(f.run("status"), f.expand("it holds ConfigMap $NS/record"), f.expand("it holds ConfigMap $NS-orphans/orphan"))
}

func TestPlanNamesTheContainersThatGoAfterOtherUnits(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(source("base", namespace("$NS"), widgetDefinition("one")), profile("base", policyRefs("base")),
		source("web", widget("ours")), profile("web", everywhere, dependsOn("base"), policyRefs("web"), helmCharts(release{name: "chart"})))

	f.inOrder(f.plan(1, profile("web"), "--delete"), "delete Widget $NS/ours", "delete ConfigMap $NS/chart",
		"delete Namespace $NS   <==", "delete CustomResourceDefinition "+widgetsCRD+"   <==")
	f.withdraw("web")
	equal(f, "deleted namespaces", c.writes().On("namespaces").Verbs("delete").Names(), []string{f.ns})
	equal(f, "the CRD", c.uid("crd", widgetsCRD), "")
}

func TestMarksToKeepHoldInChartsAndManifestsAlike(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	kept := func(prefix string) string {
		return join(marked(keepMark, configMap(prefix+"helm", "1")), marked("kustomize.toolkit.fluxcd.io/prune: disabled", configMap(prefix+"flux", "1")),
			marked("argocd.argoproj.io/sync-options: 'Validate=false, Prune=false'", configMap(prefix+"prune", "1")),
			marked("argocd.argoproj.io/sync-options: Delete=false", configMap(prefix+"delete", "1")), configMap(prefix+"unmarked", "1"))
	}
	f.publish("kept", map[string]string{"templates/a.yaml": kept("chart-")})
	f.deploy(source("web", kept("")), profile("web", everywhere, policyRefs("web"), helmCharts(release{name: "chart", chart: "kept"})))

	f.withdraw("web")
	equal(f, "what stays", c.values().names(), []string{"chart-delete", "chart-flux", "chart-helm", "chart-prune", "delete", "flux", "helm", "prune"})
	f.awaitNotice("removal.done", "left")
}
