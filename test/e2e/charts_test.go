package e2e

import (
	"fmt"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

func TestVersionsResolveOnceForAllClusters(t *testing.T) {
	f := newFleet(t)
	clusters := []*cluster{f.addCluster("a", bare), f.addCluster("b", spare)}
	cases := map[string]struct{ asked, published string }{
		"prefixed":   {"v2.2.3", "v2.2.3"},
		"unprefixed": {"v3.2.3", "3.2.3"},
		"build":      {"4.2.3+up4", "4.2.3+up4"},
		"range":      {"5.2.x", "5.2.10"},
	}
	f.must(f.repo.Publish(suite.app.At("4.2.3+up5"), suite.app.At("5.2.9"), suite.app.At("5.2.11-rc.1"), suite.app.At("5.3.0")))
	var releases []release
	for name, each := range cases {
		f.must(f.repo.Publish(suite.app.At(each.published)))
		releases = append(releases, release{name: name, version: each.asked})
	}
	f.deploy(profile("web", everywhere, helmCharts(releases...)))

	// A cluster that joins the rollout gets what the others got, whatever has been published since.
	f.must(f.repo.Publish(suite.app.At("5.2.12")))
	clusters = append(clusters, f.addCluster("late", workloads))
	f.wait()
	for name, each := range cases {
		for _, c := range clusters {
			equal(f, fmt.Sprintf("version %s on %s", each.asked, c.name), c.configMap(name).Data["version"], each.published)
		}
		equal(f, "downloads of "+each.published, f.repo.Requests("app-"+each.published+".tgz"), 1)
	}
}

func TestVersionPublishedAfterTheIndexWasCached(t *testing.T) {
	f := newFleet(t, "--retry-base=1m")
	c := f.addCluster("a", bare)
	f.deploy(chartProfile(release{name: "web"}))
	f.must(f.repo.Publish(suite.app.At("2.0.0")))
	f.deploy(chartProfile(release{name: "web", version: "2.0.0"}))
	equal(f, "version", c.configMap("web").Data["version"], "2.0.0")
	equal(f, "fetches of the index", f.repo.Requests(sandbox.IndexFile), 2)
}

func TestMissingVersionFailsByNameUntilItIsPublished(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(chartProfile(release{name: "web"}))
	f.apply(chartProfile(release{name: "web", version: "2.0.0"}))
	c.awaitUnit("web", releaseUnit("web"), api.StateFailed, "app", "2.0.0")
	equal(f, "history", c.history("web"), history{1: "deployed"})

	f.must(f.repo.Publish(suite.app.At("2.0.0")))
	c.awaitUnit("web", releaseUnit("web"), api.StateProvisioned)
	equal(f, "version", c.configMap("web").Data["version"], "2.0.0")
}

func TestLargeIndexIsFetchedOnce(t *testing.T) {
	f := newFleet(t)
	f.must(f.repo.PadIndex(30 << 20))
	clusters := []*cluster{f.addCluster("a", workloads), f.addCluster("b", bare), f.addCluster("c", spare)}
	// Paused clusters match and are planned for like any other, and need no API server of their own.
	var documents []string
	for i := range 997 {
		documents = append(documents, sveltosCluster("paused", fmt.Sprint("cluster-", i), "paused: true"))
	}
	f.apply(documents...)
	f.apply(chartProfile(release{name: "web"}), chartProfile(release{name: "db"}))
	for _, c := range clusters {
		c.await(values{"web": "default", "db": "default"})
	}
	equal(f, "matching clusters", get[api.Profile](f, "clusterprofile", "web").Status.Clusters.Total, 1000)
	equal(f, "fetches of the index", f.repo.Requests(sandbox.IndexFile), 1)
	equal(f, "downloads of the chart", f.repo.Requests("app-1.0.0.tgz"), 1)
}

func TestSilentRepositoryHoldsUpNoOtherUnit(t *testing.T) {
	f := newFleet(t, "--fetch-timeout=1h")
	c := f.addCluster("a", bare)
	silent := f.newRepository()
	silent.SetHanging(true)
	f.apply(source("plain", configMap("plain", "1")),
		chartProfile(release{name: "stuck", repository: silent.URL()}, policyRefs("plain")), chartProfile(release{name: "aside"}))
	f.eventually(func() error { return unless(silent.Requests(sandbox.IndexFile) > 0, "the repository was not asked") })
	f.deploy(chartProfile(release{name: "later"}))
	c.await(values{"plain": "1", "aside": "default", "later": "default"})
}

func TestSilentRepositoryMeetsADeadline(t *testing.T) {
	f := newFleet(t, "--fetch-timeout=1s")
	c := f.addCluster("a", bare)
	f.repo.SetHanging(true)
	f.apply(chartProfile(release{name: "web"}))
	c.awaitUnit("web", releaseUnit("web"), api.StateFailed, "127.0.0.1")
	f.repo.SetHanging(false)
	c.await(values{"web": "default"})
}
