package e2e

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

// addManagementCluster registers mgmt/mgmt, with no label that a selector of the tests matches.
func (f *fleet) addManagementCluster(on plane) *cluster {
	f.t.Helper()
	c := f.newCluster("mgmt", on)
	c.namespace = "mgmt"
	f.run("cluster", "add", c.name, "-n", c.namespace, "--kubeconfig", c.kubeconfigFile())
	return c
}

func localRef(source string) string {
	return "{kind: ConfigMap, namespace: default, name: " + source + ", deploymentType: Local}"
}

func localUnit(source string) string { return sourceUnit(source) + " (Local)" }

func TestLocalObjectsAreDeployedOnceForEachCluster(t *testing.T) {
	f := newFleet(t)
	a, b := f.addCluster("a", bare), f.addCluster("b", spare)
	records := func(value string) string {
		plain := source("records", configMap("'of-{{ .Cluster.metadata.name }}'", value), configMap("shared", value))
		return strings.Replace(plain, "name: records}", "name: records, annotations: {projectsveltos.io/template: ok}}", 1)
	}
	// The remote object has the name of a local one, and is in no conflict with it.
	f.apply(records("1"), source("remote", configMap("shared", "remote")),
		profile("web", everywhere, "policyRefs: [{kind: ConfigMap, namespace: default, name: remote}, "+localRef("records")+"]"))
	a.awaitUnit("web", localUnit("records"), api.StateFailed, "mgmt/mgmt")
	a.want(values{})

	mgmt := f.addManagementCluster(workloads)
	f.wait()
	mgmt.want(values{"of-a": "1", "of-b": "1", "shared": "1"})
	a.want(values{"shared": "remote"})
	b.want(values{"shared": "remote"})
	shared := mgmt.configMap("shared")
	equal(f, "deployment type", shared.Annotations["projectsveltos.io/deploymenttype"], "Local")

	f.deploy(records("2"))
	mgmt.want(values{"of-a": "2", "of-b": "2", "shared": "2"})

	f.run("label", "cluster", "a", "env-", "--wait", timeoutFlag())
	mgmt.want(values{"of-b": "2", "shared": "2"})
	a.want(values{})
	f.run("label", "cluster", "a", "env=test", "--wait", timeoutFlag())
	equal(f, "identity of the shared object", mgmt.configMap("shared").UID, shared.UID)

	f.withdraw("web")
	mgmt.want(values{})
	b.want(values{})
}

func TestLocalIsConfinedForAProfile(t *testing.T) {
	f := newFleet(t)
	mgmt, c := f.addManagementCluster(spare), f.newCluster("a", bare)
	c.namespace = f.ns
	c.add()
	own := func(documents ...string) string {
		return strings.Replace(source("records", documents...), "namespace: default, name: records", "namespace: $NS, name: records", 1)
	}
	f.apply(namespacedProfile("$NS", "tenant", everywhere, "policyRefs: ["+localRef("records")+"]"))
	for name, outside := range map[string]string{
		"$NS-elsewhere": "apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: default, name: $NS-elsewhere}",
		"$NS-wide":      "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {namespace: $NS, name: $NS-wide}",
	} {
		f.apply(own(configMap("inside", "1"), outside))
		c.awaitUnit("tenant", "ConfigMap/$NS/records (Local)", api.StateFailed, f.expand(name), "same namespace in the management cluster")
	}
	equal(f, "writes", mgmt.writes().Names(), []string{})

	f.deploy(own(configMap("inside", "1")))
	mgmt.want(values{"inside": "1"})
	c.want(values{})
}

func TestRestoreNoticesAShareThatWasGivenUp(t *testing.T) {
	f := newFleet(t)
	a, b, mgmt := f.addOwnCluster(bare), f.addCluster(f.ns+"-b", spare), f.addManagementCluster(workloads)
	f.deploy(source("records", configMap("shared", "1")), profile("web", everywhere, "policyRefs: ["+localRef("records")+"]"))
	file := f.backUp()
	f.run("label", "cluster", a.name, "env-", "--wait", timeoutFlag())

	f.loseStore()
	f.run("restore", file)
	f.start()
	a.awaitUnit("web", localUnit("records"), api.StateBlocked, "shared has been removed or handed over")
	f.run("approve")
	f.wait()
	f.run("label", "cluster", b.name, "env-", "--wait", timeoutFlag())
	mgmt.want(values{"shared": "1"})
}

func TestPlanShowsALocalObjectThatTheManagementClusterDropsToo(t *testing.T) {
	f := newFleet(t)
	a, mgmt := f.addCluster("a", bare), f.addManagementCluster(workloads)
	both := source("records", configMap("both", "1"), configMap("first", "1"), configMap("second", "1"))
	f.deploy(both, profile("own", mgmt.ref(), policyRefs("records")))
	f.deploy(source("local", configMap("both", "1")), profile("local", a.ref(), "policyRefs: ["+localRef("local")+"]"))

	dropped := join(source("records", configMap("first", "1"), configMap("second", "1")), source("local", configMap("other", "1")))
	f.mentions(f.plan(1, dropped), f.expand("delete ConfigMap $NS/both"))
	f.deploy(dropped)
	mgmt.want(values{"first": "1", "second": "1", "other": "1"})
}
