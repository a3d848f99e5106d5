package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

const (
	slowToGo      = "apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: $NS, name: slow, finalizers: [example.com/slow]}\ndata: {value: slow}\n"
	noFinalizers  = `{"metadata":{"finalizers":null}}`
	leavesInPlace = "stopMatchingBehavior: LeavePolicies"
)

func TestClusterScopedObjectTriedBeforeItsKindExistsIsKept(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.apply(source("w", "apiVersion: $NS.example.com/v1\nkind: Widget\nmetadata: {name: x}\n"), profile("w", everywhere, policyRefs("w")))
	c.awaitUnit("w", sourceUnit("w"), api.StateFailed)
	c.kubectl(strings.Replace(widgetDefinition("d"), "Namespaced", "Cluster", 1), "apply", "-f", "-")
	c.awaitUnit("w", sourceUnit("w"), api.StateProvisioned)
	f.mentions(c.kubectl("", "get", f.expand("widgets.$NS.example.com"), "-o", "name"), "/x")
}

func TestSlowRemovalSparesWhatIsWantedMeanwhile(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(source("old", slowToGo, widgetDefinition("d")), profile("old", everywhere, policyRefs("old")))
	f.run("delete", "clusterprofile", "old")
	c.awaitUnit("old", sourceUnit("old"), api.StateRemoving, "finalizers")
	f.deploy(source("new", widget("x")), profile("new", everywhere, policyRefs("new")))
	c.patchMap("slow", noFinalizers)
	f.wait()
	f.mentions(c.kubectl("", "get", f.expand("widgets.$NS.example.com"), "-A", "-o", "name"), "/x")
}

func TestProfileWithNothingOfItsOwnKeepsTheOrderOfRemoval(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(addon("operator", "1"), profile("platform", dependsOn("operator")),
		source("app", slowToGo), profile("app", everywhere, dependsOn("platform"), policyRefs("app")))
	f.run("delete", "clusterprofile", "app")
	c.awaitUnit("app", sourceUnit("app"), api.StateRemoving, "finalizers")
	c.settle()
	c.want(values{"operator": "1", "slow": "slow"})
	c.patchMap("slow", noFinalizers)
	c.await(values{})
}

func TestDroppedPrerequisiteStaysUntilItsDependentIsDeployedWithoutIt(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(addon("old", "1"), addon("app", "1", everywhere, dependsOn("old")))
	f.apply(addon("app", "2", everywhere, dependsOn("new")))
	c.settle()
	c.want(values{"old": "1", "app": "1"})
	f.apply(addon("new", "1"))
	c.await(values{"new": "1", "app": "2"})
}

func TestMoveThatIsUndoneBeforeItsHeirRunsLeavesNoConflict(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	first := join(source("p", configMap("p", "1"), configMap("x", "1")), source("q", configMap("q", "1")),
		profile("p", everywhere, policyRefs("p")), profile("q", everywhere, policyRefs("q")))
	f.deploy(first)
	f.apply(source("p", configMap("p", "1")), source("q", configMap("q", "1"), configMap("x", "1")),
		profile("q", everywhere, policyRefs("q"), dependsOn("absent")))
	c.awaitUnit("p", sourceUnit("p"), api.StateProvisioned)
	f.deploy(first)
	f.withdraw("p")
	c.want(values{"q": "1"})
}

func TestLeavingInPlaceDoesNotStripAnHeirsMarks(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	for round := range 4 {
		var objects []string
		for i := range 1 + 2*round {
			objects = append(objects, configMap(fmt.Sprint("round", round, "-", i), "1"))
		}
		f.deploy(source("s", objects...), profile("old", everywhere, leavesInPlace, policyRefs("s")))
		f.deploy(profile("old", leavesInPlace, policyRefs("s")), profile("new", everywhere, policyRefs("s")))
		f.withdraw("new")
		c.want(values{})
	}
}

func TestDefinitionOutlivesItsProfileForWhatIsLeftInPlace(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(source("crd", widgetDefinition("d")), profile("crd", policyRefs("crd")),
		source("app", widget("x")), profile("app", everywhere, leavesInPlace, dependsOn("crd"), policyRefs("app")))
	f.withdraw("app")
	f.wait()
	f.mentions(c.kubectl("", "get", f.expand("widgets.$NS.example.com"), "-A", "-o", "name"), "/x")
}
