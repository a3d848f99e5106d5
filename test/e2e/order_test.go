package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/fixture"
	"github.com/tenderfleet/tender/test/sandbox"
)

// applied lists the ConfigMaps that were written since the moment, in order, and deleted those that were deleted.
func (c *cluster) applied(since time.Time) []string {
	return c.configMapWrites(since).Verbs("create", "update", "patch").Names()
}

func (c *cluster) deleted(since time.Time) []string {
	return c.configMapWrites(since).Verbs("delete").Names()
}

func (c *cluster) configMapWrites(since time.Time) sandbox.Requests {
	return c.writes().Since(since).On("configmaps").Succeeded()
}

// wantPrerequisitesFirst checks every edge of the graph whose ends are both in the list.
func (f *fleet) wantPrerequisitesFirst(what string, order []string) {
	f.t.Helper()
	for at, name := range order {
		for _, prerequisite := range fixture.DeepGraph()[name] {
			if slices.Index(order, prerequisite) > at {
				f.t.Errorf("%s: %s and its prerequisite %s went in the wrong order", what, name, prerequisite)
			}
		}
	}
}

func sorted(names []string) []string { return slices.Sorted(slices.Values(names)) }

func TestGraphLandsInOrderAndLeavesInReverse(t *testing.T) {
	f := newFleet(t)
	matching := []*cluster{f.addCluster("a", workloads), f.addCluster("b", bare)}
	other := f.addCluster("other", spare)
	f.run("label", "sveltoscluster", "other", "env-")
	graph, start := fixture.DeepGraph(), time.Now()

	f.deploy(deepGraph())
	for _, c := range matching {
		equal(f, "on "+c.name, c.values().names(), graph.Names())
		c.settle()
		equal(f, "written once each on "+c.name, sorted(c.applied(start)), graph.Names())
		f.wantPrerequisitesFirst("deployment to "+c.name, c.applied(start))
	}

	deployed := time.Now()
	f.withdraw("root-1")
	for _, c := range matching {
		equal(f, "left on "+c.name, c.values().names(), graph.Needs("root-2", "root-3"))
		c.settle()
		equal(f, "deleted from "+c.name, sorted(c.deleted(deployed)),
			[]string{"addon-1", "addon-16", "addon-23", "addon-24", "addon-32", "addon-7", "addon-8", "root-1"})
	}

	f.withdraw("root-2", "root-3")
	for _, c := range matching {
		c.want(values{})
		c.settle()
		removal := c.deleted(deployed)
		slices.Reverse(removal)
		f.wantPrerequisitesFirst("removal from "+c.name, removal)
		equal(f, "written during removal from "+c.name, c.applied(deployed), []string{})
	}
	other.wantNoWrites(start)
}

func TestMissingPrerequisiteBlocksByNameUntilItArrives(t *testing.T) {
	f := newFleet(t, "--retry-base=1m")
	c := f.addCluster("a", bare)
	f.apply(addon("web", "1", everywhere, dependsOn("network")))
	blocked := c.awaitUnit("web", sourceUnit("web"), api.StateBlocked, "network")
	f.mentions(blocked.Dependencies, "network")
	c.settle()
	c.wantNoWrites(time.Time{})

	f.apply(addon("network", "1"))
	f.wait()
	equal(f, "writes", c.applied(time.Time{}), []string{"network", "web"})
	equal(f, "dependencies", c.summary("web").Dependencies, "All dependencies deployed")
}

func TestFailedPrerequisiteHoldsItsDependentsAlone(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.apply(
		profile("base", helmCharts(release{name: "base", values: "fail: broken"})),
		addon("middle", "1", dependsOn("base")),
		addon("top", "1", everywhere, dependsOn("middle")),
		addon("aside", "1", everywhere))
	c.awaitUnit("base", releaseUnit("base"), api.StateFailed, "broken")
	c.awaitUnit("middle", sourceUnit("middle"), api.StateBlocked, "base")
	c.awaitUnit("top", sourceUnit("top"), api.StateBlocked)
	c.await(values{"aside": "1"})

	f.apply(profile("base", helmCharts(release{name: "base"})))
	f.wait()
	equal(f, "writes", c.applied(time.Time{}), []string{"aside", "base", "middle", "top"})
}

func TestDependentWaitsForTheWantedRevision(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	base := func(values string) string { return chartProfile(release{name: "base", values: values, more: waiting}) }
	f.deploy(base("value: 1"), addon("web", "1", everywhere, dependsOn("base")))

	f.apply(base("{value: 2, gate: second}"), addon("web", "2", everywhere, dependsOn("base")))
	c.await(values{"base": "2", "web": "1"})
	c.awaitUnit("web", sourceUnit("web"), api.StateBlocked, "base")

	// The second revision's success says nothing about the third.
	f.apply(base("{value: 3, gate: third}"))
	c.settle()
	c.open("second")
	c.await(values{"base": "3", "web": "1"})
	c.settle()
	c.want(values{"base": "3", "web": "1"})

	c.open("third")
	f.wait()
	c.want(values{"base": "3", "web": "2"})
}

func TestLaggingDeployerGoesStraightToTheWantedRevision(t *testing.T) {
	f := newFleet(t, "--services=planner,status")
	deployer := f.serve("deployer")
	c := f.addCluster("a", bare)
	f.deploy(addon("base", "1"), addon("web", "1", everywhere, dependsOn("base")))
	deployer.Kill()

	lagging := time.Now()
	f.apply(addon("base", "2"), addon("web", "2", everywhere, dependsOn("base")))
	f.apply(addon("base", "3"))
	f.serve("deployer")
	f.wait()
	c.want(values{"base": "3", "web": "2"})
	equal(f, "writes", c.applied(lagging), []string{"base", "web"})
}

func TestDependentWaitsForAPacedPrerequisite(t *testing.T) {
	f := newFleet(t)
	a, b := f.addCluster("a", bare), f.addCluster("b", spare)
	change := func(baseValues, webValue string) string {
		return join(chartProfile(release{name: "base", values: baseValues}, "maxUpdate: 1"), addon("web", webValue, everywhere, dependsOn("base")))
	}
	f.deploy(change("value: 1", "1"))

	// One cluster fails and keeps the slot. On the other, base is Provisioned, but not at the revision now wanted.
	f.apply(change("fail: broken", "2"))
	f.eventually(func() error {
		return unless(a.summary("base").State == api.StateFailed || b.summary("base").State == api.StateFailed, "base has failed nowhere")
	})
	for _, c := range []*cluster{a, b} {
		c.settle()
		c.want(values{"base": "1", "web": "1"})
	}

	f.apply(change("value: 2", "2"))
	f.wait()
	a.want(values{"base": "2", "web": "2"})
	b.want(values{"base": "2", "web": "2"})
}

func TestProfilesDeletedTogetherLeaveDependentFirst(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(addon("base", "1", everywhere), chartProfile(release{name: "middle"}, dependsOn("base")), addon("top", "1", everywhere, dependsOn("middle")))
	f.withdraw("base", "middle", "top")
	c.settle()
	equal(f, "deletes", c.deleted(time.Time{}), []string{"top", "middle", "base"})
	equal(f, "summaries", len(list[api.ClusterSummary](f, "clustersummary", "-A")), 0)
}

func TestPulledInPrerequisiteCanStayBehind(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(addon("stays", "1", "stopMatchingBehavior: LeavePolicies"), addon("goes", "1"), addon("web", "1", everywhere, dependsOn("stays", "goes")))
	f.withdraw("web")
	f.wait()
	c.want(values{"stays": "1"})
}

func TestCycleIsRefusedWithItsPath(t *testing.T) {
	f := newFleet(t)
	f.mentions(f.fail(profile("self", dependsOn("self")), "apply", "-f", "-"), "cycle", "self -> self")

	f.apply(profile("one", dependsOn("two")), profile("two", dependsOn("three")))
	out := f.fail(join(profile("three", dependsOn("one")), profile("innocent")), "apply", "-f", "-")
	f.mentions(out, "cycle", "one -> two", "two -> three", "three -> one")
	equal(f, "stored profiles", len(list[api.Profile](f, "clusterprofile")), 2)
}
