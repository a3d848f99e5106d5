package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// addTwins registers one API server under many names, with the label env=test. It returns the first.
func (f *fleet) addTwins(count int) *cluster {
	f.t.Helper()
	c := f.newCluster("c0", bare)
	documents := []string{c.secret()}
	for i := range count {
		documents = append(documents, sveltosCluster("default", fmt.Sprint("c", i), "kubeconfigName: c0-sveltos-kubeconfig"))
	}
	f.deploy(documents...)
	return c
}

// mapsOfEach is a template of so many ConfigMaps for each cluster.
func mapsOfEach(name string, count int) string {
	documents := make([]string, count)
	for i := range documents {
		documents[i] = configMap(fmt.Sprintf("'%s%d-{{ .Cluster.metadata.name }}'", name, i), "1")
	}
	return join(documents...)
}

// awaitHeld waits until tender approve lists so many clusters for a profile.
func (f *fleet) awaitHeld(profile string, clusters int) {
	f.t.Helper()
	f.eventually(func() error {
		held, listed := 0, f.run("approve", "--list")
		for line := range strings.Lines(listed) {
			var name string
			var change, count int
			if n, _ := fmt.Sscan(line, &name, &change, &count); n == 3 && name == profile {
				held += count
			}
		}
		return unless(held == clusters, "want %s to be held on %d clusters, got:\n%s", profile, clusters, listed)
	})
}

func TestWhatOnlyWorkersSeeCountsAsAMassRemoval(t *testing.T) {
	f := newFleet(t)
	clusters := []*cluster{f.addCluster("a", bare), f.addCluster("b", spare), f.addCluster("c", workloads)}
	repo := f.newGit()
	repo.commit(tree{"a.yaml": configMap("git", "1")})
	conditional := func(condition string) string {
		return templated(source("condition", "{{ if "+condition+" }}\n"+configMap("condition", "1")+"{{ end }}"))
	}
	f.deploy(fluxSource("GitRepository", "platform", f.serveHTTP(repo).URL+sandbox.GitPath, "interval: 300ms"),
		profile("git", everywhere, "policyRefs: [{kind: GitRepository, name: platform}]"),
		f.treeSource("built", kustomized(configMap("built", "1"))), profile("built", everywhere, kustomizationRef("built", "")),
		conditional("true"), profile("condition", everywhere, policyRefs("condition"), "maxUpdate: 1"),
		chartProfile(release{name: "chart", values: "extra: [one, two]"}))
	all, deployed := clusters[0].values(), time.Now()

	f.mentions(f.plan(1, conditional("false")), "This is a mass removal")
	repo.commit(tree{"a.yaml": "\n"})
	f.apply(f.treeSource("built", tree{"kustomization.yaml": "resources: []"}), conditional("false"), chartProfile(release{name: "chart", values: "value: new"}))
	all["chart"] = "new"
	for _, name := range []string{"git", "built", "condition", "chart"} {
		f.awaitHeld(name, 3)
	}
	f.awaitNotice("removal.held", "mass removal")
	f.restart()
	for _, c := range clusters {
		c.awaitUnit("built", "ConfigMap/default/built", api.StateBlocked, "mass removal", "tender approve")
		c.want(all)
		equal(f, "deletes", len(c.writes().Since(deployed).On("configmaps").Verbs("delete")), 0)
	}

	repo.commit(tree{"a.yaml": configMap("git", "1")})
	f.awaitHeld("git", 0)
	f.run("approve", "--wait", timeoutFlag())
	for _, c := range clusters {
		c.want(values{"git": "1", "chart": "new"})
	}
}

func TestACutSourceIsHeldOnThirtyClustersAndOrdinaryRemovalsAreNot(t *testing.T) {
	f := newFleet(t)
	c := f.addTwins(31)
	// One cluster is spared, so that the limit decides, and not the rule for small fleets.
	cutTo := func(count int) string {
		return templated(source("web", `{{ if eq .Cluster.metadata.name "c0" }}`+"\n"+mapsOfEach("web", 5)+"{{ else }}\n"+mapsOfEach("web", count)+"{{ end }}"))
	}
	f.deploy(cutTo(5), profile("web", everywhere, policyRefs("web")))
	f.deploy(cutTo(4))
	equal(f, "ConfigMaps after one was dropped", len(c.values()), 5+30*4)

	f.apply(cutTo(1))
	f.awaitHeld("web", 30)
	equal(f, "ConfigMaps while the cut is held", len(c.values()), 5+30*4)
	f.mentions(f.run("status"), "REMOVALS ARE HELD on 30 clusters", "1 of 31 ready")

	f.deploy(cutTo(4))
	f.pipe(cutTo(1), "apply", "-f", "-", "--yes", "--wait", timeoutFlag())
	equal(f, "ConfigMaps after consent", len(c.values()), 5+30)
}

func TestASelectorsTypoInASmallFleetIsHeld(t *testing.T) {
	f := newFleet(t)
	c := f.addTwins(10)
	named := func(name string) string { return templated(source(name, mapsOfEach("web", 1))) }
	f.deploy(named("web"), profile("web", everywhere, policyRefs("web")))

	typo := f.try(profile("web", "clusterSelector: {matchLabels: {env: tset}}", policyRefs("web")), "apply", "-f", "-")
	f.mentions(typo.stderr, "from 10 clusters", "mass removal")
	c.awaitUnit("web", sourceUnit("web"), api.StateBlocked, "tender approve")
	f.deploy(profile("web", everywhere, policyRefs("web")))

	// Moving all objects to another source deletes nothing, and so is no removal.
	f.deploy(named("moved"), profile("web", everywhere, policyRefs("moved")))
	c.wantNoDeletes("configmaps")
	f.mentions(f.run("label", "cluster", "c9", "env-", "--dry-run"), f.expand("delete ConfigMap $NS/web0-c9"))
	f.run("label", "cluster", "c9", "env-", "--wait", timeoutFlag())
	equal(f, "ConfigMaps after one cluster has left", len(c.values()), 9)

	// The clusters answer a classifier one by one.
	f.deploy(gpuClassifier("has-gpu", "web0-c0"), templated(source("driver", mapsOfEach("driver", 1))), profile("driver", onGPUs, policyRefs("driver")))
	classified := time.Now()
	f.apply(gpuClassifier("has-gpu", "wbe0-c0"))
	f.awaitHeld("driver", 10)
	f.apply(gpuClassifier("has-gpu", "web0-c0"))
	f.awaitHeld("driver", 0)
	equal(f, "deletes after a classifier's typo", len(c.writes().Since(classified).Verbs("delete")), 0)
}
