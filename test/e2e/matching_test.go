package e2e

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestSelectorsAndReferencesChooseClusters(t *testing.T) {
	f := newFleet(t)
	a, b := f.addCluster("a", bare, "--label", "ring=1"), f.addCluster("b", spare, "--label", "ring=2")
	f.deploy(
		addon("labels", "1", `clusterSelector: {matchLabels: {ring: "1"}}`),
		addon("expression", "1", `clusterSelector: {matchExpressions: [{key: ring, operator: NotIn, values: ["1"]}]}`),
		addon("reference", "1", b.ref()),
		addon("union", "1", b.ref(), `clusterSelector: {matchLabels: {ring: "1"}}`),
		addon("empty", "1", "clusterSelector: {}"),
		addon("absent", "1"))
	equal(f, "on a", a.values().names(), []string{"labels", "union"})
	equal(f, "on b", b.values().names(), []string{"expression", "reference", "union"})

	f.run("label", "sveltoscluster", "a", "ring=3", "--overwrite")
	f.wait()
	equal(f, "on a with another label", a.values().names(), []string{"expression"})
}

func TestTenderKeepsTheLabelsThatSveltosUsersSelectBy(t *testing.T) {
	f := newFleet(t)
	c := f.newCluster("a", bare)
	server, err := c.Client.Discovery().ServerVersion()
	f.must(err)
	version, _, _ := strings.Cut(strings.ReplaceAll(server.GitVersion, "+", "-"), "-")
	f.apply(addon("agent", "1", "clusterSelector: {matchLabels: {sveltos-agent: present}}"),
		addon("version", "1", "clusterSelector: {matchLabels: {projectsveltos.io/k8s-version: "+version+"}}"))

	f.apply(sveltosCluster("default", "a"), c.secret())
	c.await(values{"agent": "1", "version": "1"})
	status := c.awaitConnection(api.ConnectionHealthy).Status
	equal(f, "ready", status.Ready, true)
	equal(f, "version", status.Version, server.GitVersion)

	f.apply(sveltosCluster("default", "a", "data: {edited: again}"))
	f.restart()
	c.settle()
	equal(f, "labels", get[api.Cluster](f, "sveltoscluster", "a").Labels,
		map[string]string{"env": "test", api.LabelAgent: "present", api.LabelKubernetesVersion: version})
	c.wantNoDeletes("configmaps")
}

func TestProfileSeesItsOwnNamespaceAlone(t *testing.T) {
	f := newFleet(t)
	inside, outside := f.newCluster("a", bare), f.addCluster("b", spare)
	inside.namespace = "team"
	inside.add()
	own := func(name string) string {
		return strings.Replace(source(name, configMap(name, "own")), "namespace: default", "namespace: team", 1)
	}
	f.deploy("apiVersion: v1\nkind: Namespace\nmetadata: {name: team}",
		own("web"), own("base"), source("web", configMap("web", "foreign")), addon("base", "foreign"),
		namespacedProfile("team", "base", policyRefs("base")),
		namespacedProfile("team", "web", everywhere, dependsOn("base"), policyRefs("web")))
	inside.want(values{"web": "own", "base": "own"})
	outside.settle()
	outside.want(values{})
	equal(f, "label", get[api.ClusterSummary](f, "clustersummary", "p--web-sveltos-a", "-n", "team").Labels[api.LabelProfileName], "web")

	f.run("delete", "profile", "web", "-n", "team", "--yes", "--wait")
	inside.want(values{})
}

func TestReferencedClusterGetsItsWorkWhenItArrives(t *testing.T) {
	f := newFleet(t)
	c := f.newCluster("a", bare)
	f.apply(addon("web", "1", c.ref()), sveltosCluster("default", "a"))
	c.awaitStatus("missing its Secret", func(s api.ClusterStatus) bool { return strings.Contains(s.FailureMessage, "a-sveltos-kubeconfig") })
	f.apply(c.secret())
	c.await(values{"web": "1"})
}
