package e2e

import (
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

func TestTwinsDeleteNothingThatTheOtherWants(t *testing.T) {
	f := newFleet(t)
	a, b := f.addCluster("a", bare), f.newCluster("b", bare)
	own := templated(source("own", namespace("$NS"), configMap("'of-{{ .Cluster.metadata.name }}'", "1"), configMap("shared", "1")))
	f.deploy(own, profile("own", everywhere, policyRefs("own")), chartProfile(release{name: "chart"}))

	added := f.try("", "cluster", "add", "b", "--kubeconfig", b.kubeconfigFile(), "--label", "env=test", "--wait", timeoutFlag())
	f.mentions(added.stderr, "same API server as the cluster a")
	f.mentions(a.awaitStatus("a twin", func(s api.ClusterStatus) bool { return s.Warning != "" }).Status.Warning, "same API server as the cluster default/b")
	f.mentions(f.run("status"), "same API server")

	f.run("label", "cluster", "b", "env-", "--wait", timeoutFlag())
	a.want(values{"of-a": "1", "shared": "1", "chart": "default"})
	equal(f, "history", a.history("chart"), history{1: "deployed"})

	// A twin that has yet to deploy wants as much.
	f.run("pause", "cluster", "b")
	f.run("label", "cluster", "b", "env=test")
	f.run("label", "cluster", "a", "env-", "--wait", timeoutFlag())
	a.want(values{"shared": "1", "chart": "default"})
	f.run("resume", "cluster", "b")
	f.run("label", "cluster", "a", "env=test")
	f.wait()

	f.mentions(f.run("delete", "clusterprofile", "chart", "--dry-run"), f.expand("delete ConfigMap $NS/chart"))
	f.withdraw("chart")
	a.want(values{"of-a": "1", "of-b": "1", "shared": "1"})
	a.wantNoDeletes("namespaces")
	b.wantNoDeletes("namespaces")
}

func TestAPathDoesNotChooseTheTarget(t *testing.T) {
	f := newFleet(t)
	mgmt, c := f.addManagementCluster(spare), f.addCluster("a", bare)
	repo := f.newGit()
	repo.commit(tree{"apps (Local)/a.yaml": configMap("web", "1")})
	f.deploy(fluxSource("GitRepository", "platform", f.serveHTTP(repo).URL+sandbox.GitPath),
		profile("web", everywhere, "policyRefs: [{kind: GitRepository, name: platform, path: 'apps (Local)'}]"))
	c.want(values{"web": "1"})

	f.restart()
	f.withdraw("web")
	c.want(values{})
	equal(f, "writes to the management cluster", mgmt.writes().Names(), []string{})
}
