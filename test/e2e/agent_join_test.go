package e2e

import (
	"encoding/base64"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

func (c *cluster) awaitAgent(state api.AgentState) api.Cluster {
	c.f.t.Helper()
	return c.awaitStatus("an agent that is "+string(state), func(s api.ClusterStatus) bool {
		return s.Agent != nil && s.Agent.State == state && (s.FailureMessage == "") == (state == api.AgentConnected)
	})
}

func TestTheManifestOfAnAgentAndWhatTheHubShows(t *testing.T) {
	f := newFleet(t, "--probe-interval=1s", "--alert-delay=1s")
	// The manifest's agent has no lease scope, so any other test's agent for a cluster of this name needs one.
	c := f.addCluster("shop", bare)
	f.deploy(addon("web", "1", everywhere))

	manifest := f.run("cluster", "add", "shop", "--pull", "--hub", f.server.HTTP, "--agent-namespace", f.ns+"-agent")
	f.mentions(c.awaitAgent(api.AgentNotJoined).Status.Warning, "still holds Secret")
	f.mentions(f.run("get", "clusters"), "NotJoined", "pull", "not joined yet")
	f.run("delete", "secret", "shop-sveltos-kubeconfig")

	// The agent's namespace is not the test's.
	own := *f
	own.ns += "-agent"
	site := *c
	site.f = &own
	site.kubectl("", "create", "namespace", own.ns)
	site.kubectl("", "label", "namespace", own.ns, "pod-security.kubernetes.io/warn=restricted")
	site.kubectl(manifest, "apply", "--server-side", "--warnings-as-errors", "-f", "-")
	deployment, err := c.Client.AppsV1().Deployments(own.ns).Get(t.Context(), "tender-agent", metav1.GetOptions{})
	f.must(err)
	pod := site.newLocalPod("agent", deployment.Spec.Template.Spec)
	pod.start()
	pod.awaitProbes()
	version := c.awaitAgent(api.AgentConnected).Status.Agent.Version
	f.mentions(f.run("version"), " "+version+" ")
	f.awaitOutput("get clusters", "Healthy", version)
	f.deploy(addon("web", "2", everywhere))
	c.want(values{"web": "2"})

	local := join(source("local", configMap("local", "1")),
		profile("local", everywhere, "policyRefs: [{kind: ConfigMap, namespace: default, name: local, deploymentType: Local}]"))
	f.apply(local)
	c.awaitUnit("local", sourceUnit("local")+api.LocalSuffix, api.StateFailed, "deploymentType Local", "pull mode")
	f.mentions(f.try(join(local, sveltosCluster("default", "shop", "pullMode: true")), "render", "-f", "-", "--cluster", "shop", "--label", "env=test").String(), "deploymentType Local", "pull mode")
	f.withdraw("local")

	c.setLight("green")
	f.deploy(healthCheckOf("lights", "ConfigMap", lightsScript), checkOfAll(everywhere, "lights"), homeSet(everywhere, "maxReplicas: 1"))
	awaitPassing := func(want int) {
		t.Helper()
		f.eventually(func() error {
			got := get[api.ClusterHealthCheck](f, "chc", "prod").Status.Passing
			return unless(got == want, "%d clusters pass, want %d", got, want)
		})
	}
	f.awaitHome("shop Chosen")
	f.addCluster("standby", spare).setLight("green")
	f.wait()
	awaitPassing(2)

	f.must(pod.process.Stop())
	away := c.awaitAgent(api.AgentAway).Status
	equal(f, "the reason", meta.FindStatusCondition(away.Conditions, api.ConditionReady).Reason, api.ReasonAgentAway)
	f.mentions(f.run("get", "clusters"), "Away", "last seen")
	f.mentions(f.try("", "status").String(), "1 of 2 ready", "of unknown health", "the agent was last seen")
	f.mentions(f.try("", "explain", "web", "shop").String(), "the agent was last seen")
	f.awaitMetrics(f.server, map[string]float64{`tender_agents{state="Away"}`: 1})
	f.awaitNotice("cluster.down", "the agent was last seen")
	f.awaitHome("standby Chosen")
	awaitPassing(1)
	f.awaitOutput("get chc prod -o yaml", "Unknown", "the agent was last seen")

	pod.start()
	c.awaitAgent(api.AgentConnected)
	f.awaitNotice("cluster.up", "shop")
	awaitPassing(2)
	f.run("delete", "cluster", "shop", "--yes")
	f.eventually(func() error { return missing(pod.process.Log(), "the cluster has been deleted") })
	c.want(values{"light": "green", "web": "2"})
}

func aTokenComesBackInASecret(f *fleet, h *hub) {
	c := f.newCluster("shop", bare)
	h.apply(c.secret(), sveltosCluster("default", "shop", "pullMode: true"))
	h.startBridge()
	h.awaitText("get sveltoscluster shop", "NotJoined")
	h.awaitText("get secrets", "shop-tender-join")
	token, err := base64.StdEncoding.DecodeString(strings.TrimSpace(h.do("get", "secret", "shop-tender-join", "-o", "jsonpath={.data.token}")))
	f.must(err)
	agent, err := f.tender.Serve(f.t.Context(), "agent", "--server", f.server.HTTP, "--kubeconfig", c.kubeconfigFile(), "--join-token", string(token), "--lease-scope", f.ns)
	f.must(err)
	defer agent.Kill()
	h.awaitText("get sveltoscluster shop", "Connected")
	f.omits(f.run("get", "secrets", "-A"), "kubeconfig")

	// The command line makes tokens for the bridge's clusters too, and edits none of them.
	f.mentions(f.run("cluster", "add", "shop", "--pull", "--print-token"), "tender_join_")
	f.mentions(f.fail("", "cluster", "add", "shop", "--pull", "--label", "a=b"), "belongs to the bridge")

	// A kill in the midst of a replacement leaves the Secret empty.
	h.stopBridge()
	h.do("patch", "secret", "shop-tender-join", "-p", `{"data": {"token": ""}}`)
	h.startBridge()
	h.awaitText("get secret shop-tender-join -o jsonpath={.data.token}", base64.StdEncoding.EncodeToString([]byte("tender_join_")))
	h.do("delete", "secret", "shop-tender-join")
}
