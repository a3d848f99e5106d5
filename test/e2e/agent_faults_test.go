package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/fixture"
	"github.com/tenderfleet/tender/test/sandbox"
)

func TestAnAgentFinishesAnInstallWhileItsLinkIsBroken(t *testing.T) {
	for name, fault := range map[string]sandbox.Mode{"cut": sandbox.Refuse, "silent": sandbox.Hang, "stalled": sandbox.Stall} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			c := f.addPullCluster("a", workloads)
			f.apply(chartProfile(release{name: "db", values: "{gate: db}", more: waiting}), addon("web", "1", everywhere, dependsOn("db")))
			c.await(values{"db": "default"})

			c.agent.Link.Set(fault)
			f.apply(addon("later", "1", everywhere))
			c.open("db")
			c.await(values{"db": "default", "web": "1"})
			equal(f, "what the hub knows of web", c.summary("web").State == api.StateProvisioned, false)

			c.agent.Link.Set(sandbox.Pass)
			f.wait()
			c.want(values{"db": "default", "web": "1", "later": "1"})
			equal(f, "history", c.history("db"), history{1: "deployed"})
			equal(f, "writes", c.applied(time.Time{}), []string{"db", "web", "later"})
		})
	}
}

func TestAnAgentWorksOnOffline(t *testing.T) {
	f := newFleet(t, fastProbes)
	c := f.addPullCluster("a", workloads)
	c.offerVolumes("data")
	data := func(documents ...string) string {
		return join(source("data", append(documents, configMap("data", "1"))...), profile("data", everywhere, policyRefs("data")))
	}
	f.deploy(addon("web", "1", everywhere, driftMode), addon("edited", "1", everywhere), chartProfile(release{name: "db"}, driftMode), data(claim("data", "1Gi")))
	c.awaitBound("data")
	f.apply(data())
	f.eventually(func() error { return missing(f.run("approve", "--list"), "PersistentVolumeClaim") })
	deployed := values{"web": "1", "edited": "1", "db": "default", "data": "1"}

	c.agent.Link.Set(sandbox.Refuse)
	cut := time.Now()
	f.apply(addon("edited", "2", everywhere))
	f.pipe(profile("web"), "delete", "-f", "-", "--yes")
	f.apply(addon("edited", "3", everywhere), addon("web", "1", everywhere, driftMode))
	c.setValue("web", "drifted")
	c.await(deployed)

	// A new process repairs drift from its store, and the volume still waits for consent.
	c.agent.Kill()
	c.deleteMap("db")
	c.startAgent()
	c.await(deployed)
	c.awaitAgent(api.AgentAway)

	// It takes the latest plan alone, and says what it has done meanwhile.
	c.agent.Link.Set(sandbox.Pass)
	c.awaitRepairs("db", releaseUnit("db"), 1)
	c.await(values{"web": "1", "edited": "3", "db": "default", "data": "1"})
	c.settle()
	equal(f, "writes", sorted(c.applied(cut)), []string{"db", "edited", "web"})
	c.wantNoDeletes("configmaps")
	c.wantNoDeletes("persistentvolumeclaims")
	f.mentions(f.run("approve", "--list"), "PersistentVolumeClaim")
}

func TestAnAgentOnASlowLinkConvergesAfterKillsAtAnyStage(t *testing.T) {
	for name, strike := range map[string]func(*cluster){
		"agent": (*cluster).restartAgent,
		"hub":   func(c *cluster) { c.f.server.Kill(); c.f.start() },
		"link":  func(c *cluster) { c.agent.Follow(c.f.server.HTTP) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			c := f.addPullCluster("a", bare)
			c.agent.Link.SetDelay(20 * time.Millisecond)
			strikeWhen := func(reached func() bool) {
				f.eventually(func() error { return unless(reached(), "the work does not advance") })
				strike(c)
			}
			noise := make([]byte, 512<<10)
			rand.Read(noise)
			f.publish("large", map[string]string{"templates/a.yaml": configMap("large", "1"), "noise.txt": base64.StdEncoding.EncodeToString(noise)})
			graph := fixture.DeepGraph()

			// While it joins, while content is on its way, and twice in the work.
			strikeWhen(func() bool { return c.agent.Link.Passed() > 0 })
			f.apply(deepGraph(), chartProfile(release{name: "large", chart: "large"}))
			strikeWhen(func() bool { return c.agent.Link.Passed() > 100<<10 })
			strikeWhen(func() bool { return len(c.values()) > 0 })
			strikeWhen(func() bool { return len(c.values()) > 20 })
			f.wait()
			equal(f, "deployed", c.values().names(), sorted(append(graph.Names(), "large")))
			c.wantNoDeletes("configmaps")
			f.wantPrerequisitesFirst("across the faults", firstOfEach(c.applied(time.Time{})))

			f.pipe(join(profile("root-1"), profile("root-2"), profile("root-3")), "delete", "-f", "-", "--yes")
			strike(c)
			strikeWhen(func() bool { return len(c.values()) < len(graph) })
			f.wait()
			c.want(values{"large": "1"})
			f.omits(c.writes().Verbs("delete").String(), "/configmaps/large")
		})
	}
}
