package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/fixture"
	"github.com/tenderfleet/tender/test/sandbox"
)

func TestSilentClustersDelayNoOther(t *testing.T) {
	f := newFleet(t)
	silent, healthy := f.addProxiedCluster("silent", spare), f.addCluster("healthy", bare)
	// They fall silent after their first probe, so Tender starts work on all of them: hundreds of requests that never
	// end, more than any pool that clusters might share.
	var documents []string
	for i := range 48 {
		documents = append(documents, sveltosCluster("default", fmt.Sprint("also-silent-", i), "kubeconfigName: silent-sveltos-kubeconfig"))
	}
	f.apply(documents...)
	f.eventually(func() error {
		unready := slices.DeleteFunc(list[api.Cluster](f, "sveltoscluster"), func(c api.Cluster) bool { return c.Status.Ready })
		return unless(len(unready) == 0, "%d clusters are not ready", len(unready))
	})
	silent.proxy.Set(sandbox.Hang)

	f.run("label", "sveltoscluster", "healthy", "answers=yes")
	f.apply(deepGraph(), chartProfile(release{name: "chart"}))
	f.wait("-l", "answers")
	equal(f, "on the healthy cluster", healthy.values().names(), sorted(append(fixture.DeepGraph().Names(), "chart")))
	counts := get[api.Profile](f, "clusterprofile", "chart").Status.Clusters
	equal(f, "matching and provisioned clusters", []int{counts.Total, counts.Provisioned}, []int{50, 1})
}

func TestUnreachableClusterStillMatchesAndCatchesUp(t *testing.T) {
	f := newFleet(t, fastProbes)
	lost, other := f.addProxiedCluster("lost", spare), f.addCluster("other", bare)
	f.deploy(addon("web", "1", everywhere), addon("old", "1", everywhere))
	lost.settle()

	lost.proxy.Set(sandbox.Refuse)
	cut := time.Now()
	down := lost.awaitConnection(api.ConnectionDown).Status
	if seen := down.LastSeenTime.Time; seen.IsZero() || seen.After(cut.Add(time.Second)) || down.FailureMessage == "" || down.ConnectionFailures < 3 || !down.Ready {
		t.Errorf("want a ready cluster, a cause, three failures and when it was last seen before %s, got %+v", cut, down)
	}
	f.apply(addon("web", "2", everywhere))
	f.run("delete", "clusterprofile", "old", "--yes")
	f.wait("--skip-unreachable")
	other.want(values{"web": "2"})
	lost.want(values{"web": "1", "old": "1"})
	equal(f, "matching clusters", len(get[api.Profile](f, "clusterprofile", "web").Status.MatchingClusters), 2)
	f.mentions(f.fail("", "wait", "--timeout=1s"), "lost")
	f.awaitNotice("cluster.down", "lost went down")

	lost.proxy.Set(sandbox.Pass)
	f.awaitNotice("cluster.up", "lost came back")
	lost.await(values{"web": "2"})
	back := lost.awaitConnection(api.ConnectionHealthy).Status
	if back.FailureMessage != "" || back.ConnectionFailures != 0 {
		t.Errorf("the outage outlived itself: %+v", back)
	}
}

func TestClusterThatFallsSilentShowsWhenItWasLastSeen(t *testing.T) {
	f := newFleet(t, fastProbes)
	c := f.addProxiedCluster("a", bare)
	f.apply(sveltosCluster("default", "a", "consecutiveFailureThreshold: 1"))
	c.awaitConnection(api.ConnectionHealthy)
	c.proxy.Set(sandbox.Hang)
	equal(f, "no time when it was last seen", c.awaitConnection(api.ConnectionDown).Status.LastSeenTime.Time.IsZero(), false)
}

func TestPausedClusterMatchesAndGetsNoWork(t *testing.T) {
	f := newFleet(t)
	paused, other := f.addCluster("paused", spare), f.addCluster("other", bare)
	f.deploy(addon("web", "1", everywhere), addon("old", "1", everywhere))
	paused.settle()
	f.apply(sveltosCluster("default", "paused", "paused: true"))

	since := time.Now()
	f.apply(addon("web", "2", everywhere), addon("new", "1", everywhere))
	f.run("delete", "clusterprofile", "old", "--yes")
	other.await(values{"web": "2", "new": "1"})
	other.settle()
	paused.wantNoWrites(since)
	s := paused.summary("web")
	equal(f, "suspended", s.ReconciliationSuspended, true)
	f.mentions(s.SuspensionReason, "paused")
	equal(f, "matching clusters", len(get[api.Profile](f, "clusterprofile", "new").Status.MatchingClusters), 2)

	f.deploy(sveltosCluster("default", "paused", "paused: false"))
	paused.await(values{"web": "2", "new": "1"})
}

func TestNewCredentialsAndAddressAreUsedAtOnce(t *testing.T) {
	f := newFleet(t)
	before := f.addProxiedCluster("a", bare)
	f.deploy(addon("web", "1", everywhere), chartProfile(release{name: "chart"}))

	after := f.newCluster("rotated", bare)
	after.name = before.name
	f.apply(after.secret())
	after.settle()
	rotated := time.Now()
	before.proxy.Set(sandbox.Refuse)
	f.deploy(addon("web", "2", everywhere), chartProfile(release{name: "chart", values: "value: 2"}))
	after.settle()
	equal(f, "writes of the new user", sorted(after.applied(time.Time{})), []string{"chart", "web"})
	equal(f, "requests of the old user", len(before.requests().Since(rotated)), 0)
}

func TestDeletedClusterKeepsItsAddOnsAndBlocksNothing(t *testing.T) {
	f := newFleet(t)
	old, witness := f.addCluster("a", bare), f.addCluster("witness", workloads)
	f.deploy(addon("web", "1", everywhere), chartProfile(release{name: "chart"}))
	f.apply(source("bad", refused), profile("bad", old.ref(), policyRefs("bad")))
	old.awaitUnit("bad", sourceUnit("bad"), api.StateFailed)

	f.run("delete", "sveltoscluster", "a", "--yes", "--wait")
	f.wait()
	witness.settle()
	deleted := time.Now()
	equal(f, "summaries", len(list[api.ClusterSummary](f, "clustersummary", "-l", api.LabelClusterName+"=a")), 0)
	f.withdraw("bad")

	successor := f.newCluster("successor", spare)
	successor.name = old.name
	successor.add()
	f.wait()
	for _, c := range []*cluster{old, successor} {
		c.want(values{"web": "1", "chart": "default"})
	}
	old.wantNoWrites(deleted)
	old.wantNoDeletes("configmaps")
}

func TestRebuiltClusterGetsEverythingAgain(t *testing.T) {
	f := newFleet(t, fastProbes)
	c := f.addProxiedCluster("a", bare)
	f.deploy(addon("base", "1"), chartProfile(release{name: "chart"}, dependsOn("base")))

	rebuilt := f.newCluster("a", spare)
	c.proxy.PointAt(rebuilt.Address)
	rebuilt.await(values{"base": "1", "chart": "default"})
	rebuilt.settle()
	equal(f, "writes", rebuilt.applied(time.Time{}), []string{"base", "chart"})
}

func TestKubeconfigMayNotReachTendersHost(t *testing.T) {
	f := newFleet(t)
	plugin, ran := f.credentialPlugin(f.newCluster("any", bare))
	for name, each := range map[string]struct {
		credentials clientcmdapi.AuthInfo
		cause       string
	}{
		"exec":  {plugin, "--allow-exec"},
		"token": {clientcmdapi.AuthInfo{TokenFile: f.file("token", "text")}, "tokenFile"},
		"files": {clientcmdapi.AuthInfo{ClientCertificate: f.file("crt", "text"), ClientKey: f.file("key", "text")}, "client-"},
	} {
		c := f.newCluster(name, bare)
		c.access.Credentials = each.credentials
		f.apply(sveltosCluster("default", name), c.secret())
		c.awaitStatus("refused for "+each.cause, func(s api.ClusterStatus) bool { return !s.Ready && missing(s.FailureMessage, each.cause) == nil })
	}
	if _, err := os.Stat(ran); err == nil {
		t.Error("Tender ran a command that was not allowed")
	}
}

func TestAllowedCommandGivesCredentials(t *testing.T) {
	f := newStoppedFleet(t)
	c := f.newCluster("a", bare)
	c.access.Credentials, _ = f.credentialPlugin(c)
	f.flags = append(f.flags, "--allow-exec", c.access.Credentials.Exec.Command)
	f.start()
	f.apply(sveltosCluster("default", "a"), c.secret(), addon("web", "1", everywhere))
	c.await(values{"web": "1"})
}

// credentialPlugin returns credentials by way of a script that prints the cluster's own, and a file that the script makes.
func (f *fleet) credentialPlugin(c *cluster) (plugin clientcmdapi.AuthInfo, ran string) {
	const version = "client.authentication.k8s.io/v1"
	answer := f.file("answer.json", fmt.Sprintf(`{"apiVersion": %q, "kind": "ExecCredential", "status": {"clientCertificateData": %q, "clientKeyData": %q}}`,
		version, c.access.Credentials.ClientCertificateData, c.access.Credentials.ClientKeyData))
	ran = filepath.Join(f.tender.Dir, "ran")
	script := f.file("plugin", fmt.Sprintf("touch '%s'\ncat '%s'\n", ran, answer))
	return clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: version, Command: "/bin/sh", Args: []string{script}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}, ran
}

func TestClusterAddInlinesFilesOfOneContext(t *testing.T) {
	f := newFleet(t)
	c := f.newCluster("a", bare)
	files := []string{
		f.file("ca.crt", string(c.access.Authority)),
		f.file("user.crt", string(c.access.Credentials.ClientCertificateData)),
		f.file("user.key", string(c.access.Credentials.ClientKeyData)),
	}
	kubeconfig := f.file("config", `apiVersion: v1
kind: Config
current-context: other
contexts:
- {name: wanted, context: {cluster: c, user: wanted}}
- {name: other, context: {cluster: c, user: other}}
clusters:
- {name: c, cluster: {server: "https://`+c.Address+`", certificate-authority: ca.crt}}
users:
- {name: wanted, user: {client-certificate: user.crt, client-key: user.key}}
- {name: other, user: {token: of-another-context}}`)
	f.fail("", "cluster", "add", "a", "--kubeconfig", kubeconfig)
	f.mentions(f.fail("", "cluster", "add", "a", "--kubeconfig", kubeconfig, "--context", "absent"), "absent")
	equal(f, "clusters after failed checks", len(list[api.Cluster](f, "sveltoscluster", "-A")), 0)

	f.run("cluster", "add", "a", "--kubeconfig", kubeconfig, "--context", "wanted", "--label", "env=test")
	for _, file := range files {
		f.must(os.Remove(file))
	}
	f.restart()
	f.deploy(addon("web", "1", everywhere))
	c.want(values{"web": "1"})
}
