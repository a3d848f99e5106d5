package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/fixture"
	"github.com/tenderfleet/tender/test/sandbox"
)

const fastProbes = "--probe-interval=500ms"

func isProbe(r sandbox.Request) bool {
	path, _, _ := strings.Cut(r.URI, "?")
	return r.Verb == "get" && (path == "/version" || path == "/api/v1/namespaces/kube-system")
}

// firstOfEach drops the repeats of writes that a kill cut off from their record.
func firstOfEach(names []string) (first []string) {
	for _, name := range names {
		if !slices.Contains(first, name) {
			first = append(first, name)
		}
	}
	return first
}

// awaitProbes waits until Tender has probed the cluster so many times since the moment.
func (c *cluster) awaitProbes(since time.Time, count int) {
	c.f.t.Helper()
	c.f.eventually(func() error {
		probes := c.requests().Since(since).Where(func(r sandbox.Request) bool { return isProbe(r) && r.Resource == "" })
		return unless(len(probes) >= count, "%s was probed %d times, want %d", c.name, len(probes), count)
	})
}

func TestRestartWritesNothing(t *testing.T) {
	f := newFleet(t, fastProbes)
	clusters := []*cluster{f.addCluster("a", workloads), f.addCluster("b", bare)}
	f.deploy(deepGraph(), profile("charts", everywhere, dependsOn("addon-1"), helmCharts(
		release{name: "plain", values: "{value: 1, port: 80, extra: [x, z]}"},
		release{name: "on-{{ .Cluster.metadata.name }}"})))
	equal(f, "history of the release with a templated name", clusters[0].history("on-a"), history{1: "deployed"})
	for _, c := range clusters {
		c.settle()
	}

	deployed := time.Now()
	for _, end := range []func(){func() { f.server.Kill() }, func() { f.must(f.server.Stop()) }} {
		end()
		started := time.Now()
		f.start()
		f.wait()
		for _, c := range clusters {
			c.awaitProbes(started, 2)
			c.settle()
			c.wantNoWrites(deployed)
		}
	}
}

func TestKilledInMidDeploymentFinishesTheWork(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	// One leaf of the graph waits at a gate, so that the kill is sure to fall in the middle.
	gated := profile("gated", helmCharts(release{name: "gated", values: "gate: start", more: waiting}))
	f.apply(gated, strings.Replace(deepGraph(), addon("addon-32", "addon-32", dependsOn()), addon("addon-32", "addon-32", dependsOn("gated")), 1))
	f.eventually(func() error { return unless(c.values()["gated"] != "", "the gated release has not begun") })
	f.restart()
	equal(f, "root-1 before the gate opens", c.values()["root-1"], "")

	c.open("start")
	f.wait()
	equal(f, "deployed", c.values().names(), sorted(append(fixture.DeepGraph().Names(), "gated")))
	c.wantNoDeletes("configmaps")
	f.wantPrerequisitesFirst("across the kill", firstOfEach(c.applied(time.Time{})))
}

func TestKilledAtAnyStageConverges(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	graph := fixture.DeepGraph()
	killWhen := func(reached func(count int) bool) {
		f.eventually(func() error { return unless(reached(len(c.values())), "the work does not advance") })
		f.restart()
	}
	f.apply(deepGraph())
	f.restart()
	killWhen(func(count int) bool { return count > 0 })
	killWhen(func(count int) bool { return count > 20 })
	f.wait()
	equal(f, "deployed", c.values().names(), graph.Names())
	c.wantNoDeletes("configmaps")

	f.pipe(join(profile("root-1"), profile("root-2"), profile("root-3")), "delete", "-f", "-", "--yes")
	f.restart()
	killWhen(func(count int) bool { return count < len(graph) })
	f.wait()
	c.want(values{})
}

func TestAcknowledgedChangeSurvivesAKill(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	want := values{}
	for _, name := range []string{"first", "second", "third"} {
		f.apply(addon(name, "1", everywhere))
		f.restart()
		want[name] = "1"
		equal(f, "stored profiles", len(list[api.Profile](f, "clusterprofile")), len(want))
	}
	c.await(want)
}

func TestIdleFleetIsOnlyProbed(t *testing.T) {
	f := newFleet(t, fastProbes)
	c := f.addCluster("a", bare)
	f.deploy(addon("web", "1", everywhere), chartProfile(release{name: "db"}))
	c.awaitProbes(time.Now(), 2)

	idle, log := time.Now(), f.server.Log()
	c.awaitProbes(idle, 4)
	if others := c.requests().Since(idle).Where(func(r sandbox.Request) bool { return !isProbe(r) }); len(others) > 0 {
		t.Errorf("want probes alone, got:\n%s", others)
	}
	equal(f, "new log lines", f.server.Log()[len(log):], "")
}
