package e2e

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

const brokenYAML = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: [unclosed\n"

func TestSourceThatCannotBeReadPrunesNothing(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(source("web", configMap("one", "1"), configMap("two", "1")), chartProfile(release{name: "chart"}), profile("web", everywhere, policyRefs("web")))
	c.settle()
	deployed := time.Now()

	f.apply(source("web", configMap("one", "2"), brokenYAML))
	c.awaitUnit("web", sourceUnit("web"), api.StateFailed, "content.yaml", "line")
	f.run("delete", "configmap", "web", "--yes")
	c.awaitSummary("web", func(s summary) error { return missing(s.unit(sourceUnit("web")).Message, "does not exist") })
	f.apply(chartProfile(release{name: "chart", repository: "$REPO/moved"}))
	c.awaitUnit("chart", releaseUnit("chart"), api.StateFailed, "404")
	f.restart()
	c.await(values{"one": "1", "two": "1", "chart": "default"})

	f.deploy(source("web", configMap("one", "1")), chartProfile(release{name: "chart"}))
	c.settle()
	equal(f, "deletes", c.deleted(deployed), []string{"two"})
}

func TestNamespacesThatWereNotDeployedAreNeverDeleted(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.kubectl("", "create", "namespace", f.ns+"-by-hand")
	inHandMade := "apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: $NS-by-hand, name: guest}"
	f.deploy(source("web", configMap("web", "1"), inHandMade), profile("web", everywhere, policyRefs("web"), helmCharts(release{name: "chart"})))
	f.withdraw("web")
	c.settle()
	equal(f, "deleted ConfigMaps", sorted(c.deleted(time.Time{})), []string{"chart", "guest", "web"})
	c.wantNoDeletes("namespaces")
}

func TestHandMadeNamespaceInAManifestIsNeverDeleted(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.kubectl("", "create", "namespace", f.ns)
	namespace := func(name string) string { return "apiVersion: v1\nkind: Namespace\nmetadata: {name: " + name + "}" }
	f.deploy(source("web", namespace("$NS"), namespace("$NS-deployed")), profile("web", everywhere, policyRefs("web")))
	f.run("delete", "clusterprofile", "web", "--yes")
	f.eventually(func() error {
		return unless(len(c.writes().On("namespaces").Verbs("delete")) > 0, "no namespace was deleted")
	})
	c.settle()
	equal(f, "deleted namespaces", c.writes().On("namespaces").Verbs("delete").Names()[0], f.ns+"-deployed")
	equal(f, "phase", c.kubectl("", "get", "namespace", f.ns, "-o", "jsonpath={.status.phase}"), "Active")
}

func TestRenamedProfilePassesItsAddOnsOverInPlace(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	named := func(name string) string {
		return document("config.projectsveltos.io/v1beta1", "ClusterProfile", "name: "+name+", labels: {team: web}",
			[]string{everywhere, policyRefs("web"), helmCharts(release{name: "chart"})})
	}
	f.deploy(source("web", configMap("web", "1")), named("old"))
	f.pipe(named("new"), "apply", "-f", "-", "--prune", "-l", "team=web", "--yes", "--wait", timeoutFlag())
	f.wait()
	equal(f, "the old summary", c.summary("old").State, "")
	equal(f, "owner", c.configMap("web").Annotations["projectsveltos.io/owner-name"], "new")
	c.wantNoDeletes("configmaps")

	f.withdraw("new")
	c.want(values{})
	equal(f, "history", c.history("chart"), history{})
}

func TestMovedObjectStaysWhileItsHeirCannotBeRendered(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(addon("old", "1", everywhere), addon("new", "1", everywhere))

	f.apply(source("new", configMap("new", "1"), configMap("old", "moved"), brokenYAML))
	f.run("delete", "clusterprofile", "old", "--yes")
	c.awaitUnit("old", sourceUnit("old"), api.StateBlocked, "new")
	c.want(values{"old": "1", "new": "1"})

	f.apply(source("new", configMap("new", "1"), configMap("old", "moved")))
	f.wait()
	c.want(values{"old": "moved", "new": "1"})
	c.wantNoDeletes("configmaps")
}

func TestObjectMovesBetweenSourcesAndReleasesInPlace(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(source("from", configMap("moved", "1")), source("to"), profile("web", everywhere, policyRefs("from", "to")),
		chartProfile(release{name: "chart", values: "extra: [freed]"}))
	f.deploy(source("from"), source("to", configMap("moved", "2"), configMap("freed", "2")), chartProfile(release{name: "chart"}))
	c.want(values{"moved": "2", "freed": "2", "chart": "default"})
	c.wantNoDeletes("configmaps")
}

func TestObjectThatSomebodyReplacedIsLeftAlone(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(source("web", configMap("replaced", "1"), configMap("gone", "1"), configMap("ours", "1")), profile("web", everywhere, policyRefs("web")))
	c.kubectl("", "delete", "configmap", "replaced", "gone")
	c.kubectl(configMap("replaced", "by hand"), "create", "-f", "-")
	f.withdraw("web")
	c.want(values{"replaced": "by hand"})
}

func TestStopMatchingBehaviorDecidesWhatStays(t *testing.T) {
	f := newFleet(t)
	unlabelled, kept := f.addCluster("a", bare), f.addCluster("b", spare)
	const leave = "stopMatchingBehavior: LeavePolicies"
	f.deploy(addon("goes", "1", everywhere, helmCharts(release{name: "chart-goes"})),
		addon("stays", "1", everywhere, leave, helmCharts(release{name: "chart-stays"}, release{name: "dropped"})))
	// It does not protect an entry that leaves a live profile.
	f.deploy(addon("stays", "1", everywhere, leave, helmCharts(release{name: "chart-stays"})))
	left := values{"stays": "1", "chart-stays": "default"}

	f.run("label", "sveltoscluster", "a", "env-")
	f.wait()
	unlabelled.want(left)
	kept.want(values{"stays": "1", "chart-stays": "default", "goes": "1", "chart-goes": "default"})

	f.withdraw("goes", "stays")
	kept.want(left)
	equal(f, "history", kept.history("chart-stays"), history{1: "deployed"})
	equal(f, "owner of what was left", kept.configMap("stays").Annotations["projectsveltos.io/owner-name"], "")
	equal(f, "summaries", len(list[api.ClusterSummary](f, "clustersummary", "-A")), 0)
}
