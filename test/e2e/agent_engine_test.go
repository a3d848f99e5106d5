package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// inviteAgent puts the cluster into pull mode, and returns it as the agent sees it, with a user of its own.
func (c *cluster) inviteAgent(on plane, flags ...string) *cluster {
	c.f.t.Helper()
	a := c.f.newCluster(c.name+"-agent", on)
	a.name = c.name
	a.invite(nil, flags...)
	return a
}

// addonWrites leaves out the agent's Lease, which a worker writes too when it takes the cluster back.
func (c *cluster) addonWrites() sandbox.Requests { return c.writes().WithoutLeases() }

func TestAClusterMovesToAnAgentAndBackWithOneWriter(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(addon("web", "1", everywhere, driftMode), chartProfile(release{name: "db"}))

	moved := time.Now()
	a := c.inviteAgent(bare)
	running := a.startAgent()
	c.settle()
	equal(f, "writes for the move to pull mode", append(c.addonWrites().Since(moved).Names(), a.addonWrites().Names()...), []string{})

	f.mentions(f.try(addon("web", "2", everywhere, driftMode), "plan", "-f", "-", "--diff").stdout, `-  value: "1"`, `+  value: "2"`)
	f.deploy(addon("web", "2", everywhere, driftMode))
	c.want(values{"web": "2", "db": "default"})

	// With no hub, a new process repairs drift from what the last has stored.
	a.agent.Link.Set(sandbox.Refuse)
	running.Kill()
	c.kubectl("", "delete", "configmap", "web")
	running = a.startAgent()
	c.await(values{"web": "2", "db": "default"})

	// The worker stops the agent through the cluster, and only then writes.
	c.add()
	f.deploy(addon("web", "3", everywhere, driftMode))
	c.want(values{"web": "3", "db": "default"})
	f.awaitLog(running, "the agent stops, and uninstalls nothing")
	first := c.addonWrites().Since(moved)
	equal(f, "the worker's writes", first.Names(), []string{"web"})
	c.kubectl("", "delete", "configmap", "web")
	c.await(values{"web": "3", "db": "default"})
	equal(f, "the agent's writes since the worker's first", a.addonWrites().Since(first[0].Received).Names(), []string{})

	// A new agent lifts the bar, and one that is connected hands the cluster over by itself.
	f.wait()
	running.Kill()
	moved = time.Now()
	a = c.inviteAgent(bare)
	a.startAgent()
	c.settle()
	c.add()
	c.settle()
	equal(f, "writes for two more moves", append(c.addonWrites().Since(moved).Names(), a.addonWrites().Since(moved).Names()...), []string{})
	equal(f, "history", c.history("db"), history{1: "deployed"})
}

func TestAnAgentInSecretsIsReplacedInMidUnit(t *testing.T) {
	f := newStoppedFleet(t)
	collector := f.traceTo(sandbox.OTLPOverHTTP)
	f.start()
	c := f.newCluster("a", workloads)
	state := f.ns + "-state"
	c.kubectl("", "create", "namespace", state)
	a := c.inviteAgent(workloads, "--state-namespace", state, "--shutdown-grace=100ms", "--probe-interval=500ms")
	old := a.startAgent()
	stored := func() string { return c.kubectl("", "get", "secrets", "--namespace", state, "-o", "name") }

	noise := make([]byte, 1<<20)
	rand.Read(noise)
	f.publish("large", map[string]string{"templates/a.yaml": configMap("large", "1"), "noise.txt": base64.StdEncoding.EncodeToString(noise)})
	f.deploy(chartProfile(release{name: "large", chart: "large"}, "syncMode: DryRun"))
	f.mentions(stored(), ".0\n")
	f.withdraw("large")
	f.eventually(func() error {
		return unless(!strings.Contains(stored(), "blob-"), "content that no plan names stays:\n%s", stored())
	})

	// As in a rollout of the agent's own Deployment, the next one is ready before the last is told to stop.
	f.apply(chartProfile(release{name: "db", values: "{gate: db}", more: waiting}))
	c.await(values{"db": "default"})
	next := a.startAgent()
	f.awaitLog(next, "another agent with the same identity")
	f.must(old.Stop())
	c.open("db")
	f.wait()
	c.awaitUnit("db", releaseUnit("db"), api.StateProvisioned)
	a.wantNoDeletes("configmaps")

	f.deploy(addon("web", "1", everywhere))
	f.eventually(func() error {
		return missing(collector.Spans().String(), "tender-agent: tender apply > admit > job > unit > apply > PATCH")
	})

	f.run("delete", "sveltoscluster", "a", "--yes")
	f.awaitLog(next, "the agent stops, and uninstalls nothing")
	f.eventually(func() error { return unless(!strings.Contains(stored(), "blob-"), "the content stays:\n%s", stored()) })
	f.omits(stored(), "tender-agent-plan", "tender-agent-record")
	c.want(values{"db": "default", "web": "1"})
}

func TestAnAgentDeletesNothingForARestoredHub(t *testing.T) {
	f := newFleet(t)
	// A restore finds objects by the names in their marks, so the cluster needs a name that no other test has.
	c := f.newCluster(f.ns, bare)
	a := c.inviteAgent(bare, "--ping-interval=1s")
	a.startAgent()
	f.deploy(addon("web", "1", everywhere), addon("calm", "1", everywhere))
	file := f.backUp()
	f.deploy(addon("web", "2", everywhere), addon("later", "1", everywhere))

	lost := f.loseStore()
	f.start()
	f.run("restore", file)
	f.eventually(func() error { return missing(f.run("approve", "--list"), "web") })
	c.settle()
	equal(f, "writes", a.addonWrites().Since(lost).Names(), []string{})

	f.run("approve", "--all")
	c.await(values{"web": "1", "calm": "1", "later": "1"})
}

func TestAnAgentIsATwinOnlyWhereItHasItsLease(t *testing.T) {
	f := newFleet(t)
	pushed, pulled := f.addCluster("a", bare), f.newCluster("b", bare)
	a := pulled.inviteAgent(bare)
	running := a.startAgent()
	f.deploy(addon("shared", "1", everywhere), addon("other", "1", everywhere))
	pushed.awaitStatus("a twin", func(s api.ClusterStatus) bool { return s.Warning != "" })

	f.apply(addon("shared", "1", pushed.ref()))
	pulled.awaitUnit("shared", sourceUnit("shared"), api.StateFailed, "also registered as another cluster")
	f.apply(addon("shared", "1", everywhere), addon("other", "1", pulled.ref()))
	f.wait()
	pushed.want(values{"shared": "1", "other": "1"})

	// From here on, b is as an agent that has made its identity up.
	f.must(running.Stop())
	requests, err := a.Audit.By(a.user)
	f.must(err)
	lease := requests.On("leases").Verbs("update")[0].Name
	pushed.kubectl("", "delete", "lease", "--namespace", "kube-system", lease)
	f.apply(addon("shared", "1", pulled.ref()))
	pushed.await(values{"other": "1"})
}

func TestAnAgentUsesNoConsentForVolumesWhileTheHubIsAway(t *testing.T) {
	f := newFleet(t, fastProbes)
	c := f.newCluster("a", workloads)
	a := c.inviteAgent(workloads)
	running := a.startAgent()
	c.offerVolumes("data")
	c.create(signal("may-go", "red"))
	f.deploy(addon("web", "1", everywhere, driftMode), source("data", claim("data", "1Gi"), configMap("data", "1")),
		profile("data", everywhere, policyRefs("data"), signalCheck("preDeleteChecks", "may-go", api.FeatureResources, greenInCEL)))
	c.awaitBound("data")
	f.run("delete", "clusterprofile", "data", "--yes")
	c.awaitUnit("data", "preDeleteChecks", api.StateFailed, "may-go")

	a.agent.Link.Set(sandbox.Refuse)
	f.awaitLog(running, "the link to the hub is down")
	c.setValue("may-go", "green")
	c.await(values{"web": "1", "may-go": "green"})
	running.Kill()
	c.deleteMap("web")
	a.startAgent()
	c.await(values{"web": "1", "may-go": "green"})
	a.wantNoDeletes("persistentvolumeclaims")

	// The hub still wants it, so nobody is asked again.
	a.agent.Link.Set(sandbox.Pass)
	f.eventually(func() error { return unless(c.uid("pvc", "data") == "", "the volume stays") })
}

func TestAWorkerStopsAnAgentThatTheHubHasForgotten(t *testing.T) {
	const stopped = "the agent stops, and uninstalls nothing"
	f := newFleet(t)
	// After a restore only the Lease with no scope is looked for, so the cluster needs a name that no other test has.
	c := f.addCluster(f.ns, bare)
	f.deploy(addon("web", "1", everywhere, driftMode), chartProfile(release{name: "db", more: "options: {labels: {}}"}))
	file := f.backUp()
	cutOff := func(flags ...string) *sandbox.Server {
		a := c.inviteAgent(bare, flags...)
		running := a.startAgent()
		c.settle()
		equal(f, "what the agent lacks", len(c.awaitAgent(api.AgentConnected).Status.Agent.Lacks), 0)
		a.agent.Link.Set(sandbox.Refuse)
		return running
	}

	running := cutOff("--lease-scope=")
	f.loseStore()
	f.start()
	f.run("restore", file)
	c.settle()
	f.awaitLog(running, stopped)

	running = cutOff()
	f.run("delete", "sveltoscluster", c.name, "--yes")
	f.awaitLog(f.server, "the cluster is forgotten")
	c.add()
	f.deploy(addon("web", "2", everywhere, driftMode))
	f.awaitLog(running, stopped)
	c.want(values{"web": "2", "db": "default"})
}
