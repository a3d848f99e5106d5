package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

// clusterCheck is a list of one check, which passes while the signal of its name is green.
func clusterCheck(list, name string) string {
	const condition = `function evaluate() local value = #resources == 1 and resources[1].data.value or "missing" return {pass = value == "green", message = "it is " .. value} end`
	return fmt.Sprintf("%s: [{name: %s, condition: '%s', resourceSelectors: [{group: '', version: v1, kind: ConfigMap, namespace: $NS, name: %[2]s}, "+
		"{group: unknown.invalid, version: v1, kind: Thing}]}]", list, name, condition)
}

func TestClusterGetsNothingUntilItIsReady(t *testing.T) {
	f := newFleet(t, "--probe-interval=300ms")
	c := f.newCluster("a", bare)
	c.create(signal("network", "red"))
	f.apply(c.secret(), sveltosCluster("default", "a", clusterCheck("readinessChecks", "network")), addon("web", "1", everywhere))
	down := c.awaitConnection(api.ConnectionDown).Status
	equal(f, "ready", down.Ready, false)
	equal(f, "the message", down.FailureMessage, "cluster check network failed (message: it is red)")
	c.awaitUnit("web", sourceUnit("web"), api.StatePending, "the cluster is not ready: cluster check network failed")
	c.deleteMap("network")
	c.awaitStatus("the new message", func(s api.ClusterStatus) bool { return strings.Contains(s.FailureMessage, "it is missing") })
	equal(f, "writes", len(c.writes()), 0)

	c.create(signal("network", "green"))
	c.await(values{"web": "1", "network": "green"})
	equal(f, "ready", c.awaitConnection(api.ConnectionHealthy).Status.Ready, true)

	// A cluster is ready for good.
	c.setValue("network", "red")
	f.restart()
	f.deploy(addon("web", "2", everywhere))
	c.want(values{"web": "2", "network": "red"})
}

func TestFailingLivenessCheckMakesAClusterDownAndStopsNoDeployment(t *testing.T) {
	f := newFleet(t, "--probe-interval=300ms")
	c := f.newCluster("a", bare)
	c.create(signal("storage", "green"))
	f.deploy(c.secret(), sveltosCluster("default", "a", clusterCheck("livenessChecks", "storage")), addon("web", "1", everywhere))
	c.awaitConnection(api.ConnectionHealthy)

	c.setValue("storage", "red")
	down := c.awaitConnection(api.ConnectionDown).Status
	equal(f, "the status", fmt.Sprint(down.Ready, " ", down.Conditions[0].Reason, " ", down.FailureMessage), "true CheckFailed cluster check storage failed (message: it is red)")
	f.awaitNotice("cluster.down", "it is red")
	f.mentions(f.try("", "status").String(), "cluster check storage failed")
	f.restart()
	f.deploy(addon("web", "2", everywhere))
	c.want(values{"web": "2", "storage": "red"})
	equal(f, "the connection after a restart and a deployment", get[api.Cluster](f, "sveltoscluster", "a").Status.ConnectionStatus, api.ConnectionDown)

	c.setValue("storage", "green")
	equal(f, "the message", c.awaitConnection(api.ConnectionHealthy).Status.FailureMessage, "")
	c.setValue("storage", "red")
	c.awaitConnection(api.ConnectionDown)
	f.apply(sveltosCluster("default", "a"))
	c.awaitConnection(api.ConnectionHealthy)
}
