package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

func TestEachScopeIsPausedAndResumedByItself(t *testing.T) {
	f := newFleet(t)
	a, b := f.addCluster("a", bare), f.addCluster("b", spare)
	both := func(value string) string {
		return join(addon("web", value, everywhere), addon("db", value, everywhere))
	}
	f.deploy(both("1"))
	f.mentions(f.fail("", "pause"), "--all")
	f.mentions(f.fail("", "pause", "wbe"), `did you mean "web"`)
	f.run("pause", "--all", "--reason", "change freeze")
	f.run("pause", "web")
	f.run("pause", "cluster", "b")
	f.run("pause", "db", "b")
	f.apply(both("2"))
	f.restart()
	a.awaitUnit("db", sourceUnit("db"), api.StatePending, "the fleet is paused by admin: change freeze")
	f.mentions(f.run("get", "pauses"), "the fleet", "ClusterProfile db on SveltosCluster default/b")

	f.mentions(f.try("", "resume", "--all").stderr, "still paused: ClusterProfile web")
	a.await(values{"web": "1", "db": "2"})
	f.mentions(f.fail("", "resume", "web", "a"), "no pause of its own", "still paused: ClusterProfile web")
	f.run("resume", "profile", "web")
	a.await(values{"web": "2", "db": "2"})
	b.want(values{"web": "1", "db": "1"})
	f.run("resume", "b")
	b.await(values{"web": "2", "db": "1"})

	// The pause holds the removal too, and can be ended though its profile is gone.
	f.run("delete", "clusterprofile", "db")
	a.await(values{"web": "2"})
	b.awaitUnit("db", sourceUnit("db"), api.StatePending, "is paused")
	f.run("resume", "db", "b")
	b.await(values{"web": "2"})
}

func TestRetryTriesWhatWasGivenUpOn(t *testing.T) {
	f := newFleet(t, "--retry-base=1h", "--probe-interval=1h")
	c := f.addProxiedCluster("a", bare)
	f.deploy(addon("fine", "1", everywhere))
	equal(f, "with no failure", f.run("retry"), "Nothing has failed.\n")
	ref := "policyRefs: [{kind: ConfigMap, namespace: default, name: web, skipNamespaceCreation: true}]"
	f.apply(source("web", strings.ReplaceAll(configMap("web", "1"), "$NS", "$NS-late")), profile("web", everywhere, ref, "maxConsecutiveFailures: 1"),
		chartProfile(release{name: "chart", version: "2.0.0"}))
	c.awaitUnit("web", sourceUnit("web"), api.StateFailed, "maximum number")
	c.awaitUnit("chart", releaseUnit("chart"), api.StateFailed, "2.0.0")
	c.kubectl("", "create", "namespace", f.ns+"-late")
	f.must(f.repo.Publish(suite.app.At("2.0.0")))
	asked := time.Now()
	// Until the planner has heard the worker's report, it finds nothing to retry.
	f.shows("retry web a --wait "+timeoutFlag(), "retrying 1 failed deployment")
	f.inOrder(f.run("history", "web", "a"), "Provisioned", "Failed", "not found")
	// The first retry has had the chart fetched again, so this one may find that nothing has failed, and not wait.
	f.run("retry", "--wait", timeoutFlag())
	c.await(values{"fine": "1", "chart": "default"})
	equal(f, "writes to what had not failed", c.writes().Since(asked).Where(func(r sandbox.Request) bool { return r.Name == "fine" }).String(), "")

	c.proxy.Set(sandbox.Refuse)
	f.apply(addon("fine", "2", everywhere))
	c.awaitStatus("unreachable", func(s api.ClusterStatus) bool { return s.ConnectionFailures > 0 })
	c.proxy.Set(sandbox.Pass)
	f.shows("retry cluster a", "1 cluster that cannot be reached")
	c.await(values{"fine": "2", "chart": "default"})
}

func TestRollbackTakesOneProfileBackWithItsContent(t *testing.T) {
	f := newFleet(t, "--collect-interval=1s")
	c := f.addCluster("a", bare)
	shared := func(value string) string { return source("values", "value: "+value) }
	using := func(name string, spec ...string) string {
		return chartProfile(release{name: name, more: "valuesFrom: [{kind: ConfigMap, name: values}]"}, spec...)
	}
	f.deploy(shared("one"), source("extra", configMap("extra", "1")), using("web", policyRefs("extra")), using("other"))
	f.mentions(f.fail("", "rollback", "web"), "no earlier version")
	f.deploy(shared("two"))
	f.deploy(using("web"))
	f.run("delete", "configmap", "extra")
	f.restart()
	f.inOrder(f.run("history", "web"), "1", "admin", "created", "2", "ConfigMap default/values changed", "3", "spec changed")
	f.inOrder(f.run("history", "web", "--show", "1"), "kind: ClusterProfile", "name: extra", "value: one")
	f.mentions(f.fail("", "rollback", "web", "--to", "9"), "has no version 9; those from 1 to 3 are kept")

	f.run("rollback", "web", "--to", "1", "--wait", timeoutFlag())
	c.want(values{"web": "one", "extra": "1", "other": "two"})
	equal(f, "history of the profile that shares the values", c.history("other"), history{1: "superseded", 2: "deployed"})
	rolledBack := time.Now()
	f.restart()
	c.settle()
	c.wantNoWrites(rolledBack)

	// A new edit of the content is the fix, and a rollback can be undone like any change.
	f.deploy(shared("three"))
	c.want(values{"web": "three", "extra": "1", "other": "three"})
	f.run("rollback", "web", "--wait", timeoutFlag())
	c.want(values{"web": "one", "extra": "1", "other": "three"})
	f.deploy(using("web"))
	c.want(values{"web": "three", "other": "three"})
	f.omits(f.run("get", "clusterprofile", "web", "-o", "yaml"), api.AnnotationRolledBack)

	f.withdraw("web")
	f.run("rollback", "web", "--wait", timeoutFlag())
	c.want(values{"web": "three", "other": "three"})
}

func TestRollbackKeepsAFetchedSourceUntilItMovesOn(t *testing.T) {
	f := newFleet(t, "--collect-interval=1s")
	c := f.addCluster("a", bare)
	repo := f.newGit()
	commit := func(value string) string { return repo.commit(tree{"a.yaml": configMap("web", value)}) }
	commit("good")
	f.deploy(fluxSource("GitRepository", "platform", f.serveHTTP(repo).URL+sandbox.GitPath, "interval: 300ms"),
		profile("web", everywhere, "policyRefs: [{kind: GitRepository, name: platform}]"))
	bad := commit("bad")
	c.await(values{"web": "bad"})
	f.mentions(f.run("history", "web"), "fetched", bad, "GitRepository default/platform")
	f.run("rollback", "web", "--wait", timeoutFlag())
	c.want(values{"web": "good"})
	f.restart()
	c.settle()
	c.want(values{"web": "good"})
	commit("fixed")
	c.await(values{"web": "fixed"})
}

func steeringOutlastsTheBridge(f *fleet, h *hub) {
	f.flags = append(f.flags, "--removal-limit=0")
	h.startBridge()
	c := h.register("a", bare)
	h.deploy("web", addon("web", "one", everywhere))
	h.apply(source("web", configMap("web", "two")))
	c.await(values{"web": "two"})
	printed := f.try("", "rollback", "web")
	f.mentions(printed.stderr, "belongs to the bridge, so nothing was changed")
	f.run("pause", "web")
	h.apply(printed.stdout)
	c.awaitUnit("web", sourceUnit("web"), api.StatePending, "is paused by admin")
	h.bridge.Kill()
	h.startBridge()
	h.awaitUnit("web-sveltos-a", sourceUnit("web"), api.StatePending, "is paused by admin")
	c.want(values{"web": "two"})
	f.run("resume", "web")
	c.await(values{"web": "one"})
	f.inOrder(f.run("history", "web"), "bridge", "created", "bridge", "ConfigMap default/web changed")

	h.do("delete", "clusterprofile", "web", "--wait=false")
	c.awaitUnit("web", sourceUnit("web"), api.StateBlocked, "tender approve")
	f.run("approve", "web", "--wait", timeoutFlag())
	c.want(values{})
	h.awaitNames("clusterprofiles")
}
