package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

func TestFailingClusterKeepsItsSlot(t *testing.T) {
	f := newFleet(t)
	a, b, c := f.addCluster("a", bare), f.addCluster("b", spare), f.addCluster("c", workloads)
	web := func(value, limit string) string {
		return addon("web", value, everywhere, "maxUpdate: "+limit, `validateHealths: [{name: good, featureID: Resources, version: v1, kind: ConfigMap, namespace: $NS,
  labelFilters: [{key: projectsveltos.io/reason, operation: Has}], evaluateCEL: [{name: good, rule: 'resource.data.value != "bad"'}]}]`)
	}
	spread := func() string { return fmt.Sprintln(a.values()["web"], b.values()["web"], c.values()["web"]) }
	f.deploy(web("one", "1"))
	// The last cluster keeps its slot until the planner has heard its report.
	for _, each := range []*cluster{a, b, c} {
		each.settle()
	}

	f.apply(web("bad", "1"))
	a.awaitUnit("web", "validateHealths", api.StateFailed)
	f.restart()
	b.settle()
	held := b.summary("web")
	equal(f, "state of a cluster that waits", held.State, api.StatePending)
	f.mentions(held.Conditions[0].Message, "maxUpdate")
	equal(f, "values with one slot", spread(), "bad one one\n")

	f.apply(web("bad", "50%"))
	b.awaitUnit("web", "validateHealths", api.StateFailed)
	c.settle()
	equal(f, "values with half the slots, rounded up", spread(), "bad bad one\n")

	f.deploy(web("two", "1"))
	equal(f, "values after the fix", spread(), "two two two\n")
}

func TestUnreachableOrPausedClusterIsGivenNoSlot(t *testing.T) {
	f := newFleet(t, "--probe-interval=300ms")
	down, paused, up := f.addProxiedCluster("a", bare), f.addCluster("b", spare), f.addCluster("c", workloads)
	f.deploy(addon("web", "one", everywhere, "maxUpdate: 1"))
	down.proxy.Set(sandbox.Refuse)
	down.awaitConnection(api.ConnectionDown)
	f.run("annotate", "sveltoscluster", "b", api.AnnotationPaused+"=true")
	f.apply(source("web", configMap("web", "two")))
	up.await(values{"web": "two"})
	paused.want(values{"web": "one"})

	down.proxy.Set(sandbox.Pass)
	f.run("annotate", "sveltoscluster", "b", api.AnnotationPaused+"-")
	f.wait()
	down.want(values{"web": "two"})
	paused.want(values{"web": "two"})
}

func TestRenameUnderMaxUpdateKeepsObjectsInPlace(t *testing.T) {
	f := newFleet(t)
	clusters := []*cluster{f.addCluster("a", bare), f.addCluster("b", spare)}
	named := func(name string, spec ...string) string {
		return fmt.Sprintf("%s\n---\n%s", source("web", configMap("plain", "one")),
			document("config.projectsveltos.io/v1beta1", "ClusterProfile", "name: "+name+", labels: {set: web}",
				append(spec, everywhere, "maxUpdate: 1", policyRefs("web"), helmCharts(release{name: "chart"}))))
	}
	f.deploy(named("old"))
	f.pipe(named("new", signalCheck("validateHealths", "go-on", api.FeatureResources, greenInCEL)), "apply", "-f", "-", "--prune", "-l", "set=web", "--yes")
	clusters[0].awaitUnit("new", "validateHealths", api.StateFailed)
	clusters[1].settle()
	for _, c := range clusters {
		c.want(values{"plain": "one", "chart": "default"})
	}
	for _, c := range clusters {
		c.create(signal("go-on", "green"))
	}
	f.wait()
	for _, c := range clusters {
		c.wantNoDeletes("configmaps")
		equal(f, "history", c.history("chart"), history{1: "deployed"})
		equal(f, "the old profile", c.summary("old").State, "")
	}
}

func TestActiveWindowHoldsWorkWhileItIsClosed(t *testing.T) {
	f := newFleet(t)
	c := f.newCluster("a", bare)
	window := func(from, to time.Duration) string {
		now := time.Now().UTC()
		return sveltosCluster("default", "a", fmt.Sprintf("activeWindow: {from: %q, to: %q}", now.Add(from).Format("4 15 * * *"), now.Add(to).Format("4 15 * * *")))
	}
	f.apply(window(time.Hour, 2*time.Hour), c.secret(), addon("web", "1", everywhere))
	status := c.awaitStatus("probed", func(s api.ClusterStatus) bool { return s.Ready }).Status
	equal(f, "length of the next window", status.NextPause.Sub(status.NextUnpause.Time), time.Hour)
	equal(f, "suspended", c.awaitUnit("web", sourceUnit("web"), api.StatePending, "active window").ReconciliationSuspended, true)
	c.wantNoWrites(time.Time{})
	f.deploy(window(-time.Hour, time.Hour))
	c.want(values{"web": "1"})
}

func TestPauseAnnotations(t *testing.T) {
	f := newFleet(t)
	a, b := f.addCluster("a", bare), f.addCluster("b", spare)
	web := func(value, chart string) string {
		return addon("web", value, everywhere, driftMode, helmCharts(release{name: "chart", values: "value: " + chart}))
	}
	f.deploy(web("one", "one"))

	f.run("annotate", "clustersummary", "web-sveltos-a", api.AnnotationPaused+"=true")
	f.apply(web("two", "one"))
	b.await(values{"web": "two", "chart": "one"})
	a.settle()
	a.setValue("chart", "edited")
	f.restart()
	a.settle()
	a.want(values{"web": "one", "chart": "edited"})
	equal(f, "suspended", a.summary("web").ReconciliationSuspended, true)
	f.run("annotate", "clustersummary", "web-sveltos-a", api.AnnotationPaused+"-")
	a.await(values{"web": "two", "chart": "one"})

	// This annotation freezes the spec and the matching, and lets edits of sources through.
	f.run("annotate", "clusterprofile", "web", api.AnnotationProfilePaused+"=true")
	f.run("label", "sveltoscluster", "b", "env-")
	f.apply(web("three", "two"))
	b.await(values{"web": "three", "chart": "one"})
	f.mentions(f.fail("", "delete", "clusterprofile", "web", "--yes"), "paused")
	f.run("annotate", "clusterprofile", "web", api.AnnotationProfilePaused+"-")
	f.wait()
	a.want(values{"web": "three", "chart": "two"})
	b.want(values{})

	f.run("annotate", "clusterprofile", "web", api.AnnotationPaused+"=true")
	f.apply(web("four", "two"))
	f.run("label", "sveltoscluster", "a", "env-")
	a.settle()
	a.want(values{"web": "three", "chart": "two"})
	f.run("annotate", "clusterprofile", "web", api.AnnotationPaused+"-")
	a.await(values{})
}

func TestClusterThatDiesUnnoticedDoesNotStallTheRollout(t *testing.T) {
	f := newFleet(t)
	down, up := f.addProxiedCluster("a", bare), f.addCluster("b", spare)
	f.deploy(addon("web", "one", everywhere, "maxUpdate: 1"))
	down.proxy.Set(sandbox.Refuse)
	f.apply(source("web", configMap("web", "two")))
	up.await(values{"web": "two"})
}
