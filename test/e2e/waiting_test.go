package e2e

import (
	"encoding/json"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/test/sandbox"
)

const needsAnEdit = "the rest needs an edit"

// applyInVain is apply --wait of what cannot be deployed. It returns all that was printed.
func (f *fleet) applyInVain(documents ...string) string {
	f.t.Helper()
	return f.fail(join(documents...), "apply", "-f", "-", "--wait", timeoutFlag())
}

func TestAWaitEndsWhenOnlyAnEditCanHelp(t *testing.T) {
	f := newFleet(t)
	a, b := f.addCluster("a", bare), f.addCluster("b", spare)

	said := f.applyInVain(profile("broken", everywhere, policyRefs("absent")), addon("dependent", "1", everywhere, dependsOn("broken")), addon("fine", "1", everywhere))
	f.mentions(said, needsAnEdit, "default/absent does not exist", "2 of 6 units")
	a.want(values{"fine": "1"})
	b.want(values{"fine": "1"})
	f.deploy(source("absent", configMap("absent", "1")))

	f.mentions(f.applyInVain(addon("fine", "1", everywhere, dependsOn("misspelt"))), needsAnEdit, "misspelt, which does not exist", "0 of 2 units")
	f.deploy(addon("fine", "1", everywhere))

	f.mentions(f.applyInVain(profile("rival", everywhere, policyRefs("copy")), source("copy", configMap("fine", "2"))), needsAnEdit, "Conflict")
	f.deploy(profile("rival", everywhere, "tier: 50", policyRefs("copy")))
}

func TestAClusterThatWaitsForItsTurnIsNotDone(t *testing.T) {
	f := newFleet(t)
	clusters := []*cluster{f.addCluster("a", bare), f.addCluster("b", spare), f.addCluster("c", workloads)}
	web := profile("web", everywhere, "maxUpdate: 1", policyRefs("web"))
	f.deploy(web, source("web", configMap("web", "1")))
	for _, each := range clusters {
		each.settle()
	}

	f.mentions(f.applyInVain(templated(source("web", "{{ fail \"no\" }}"))), needsAnEdit, "0 of 3 units", "maxUpdate")
	clusters[2].awaitUnit("web", sourceUnit("web"), api.StatePending, "maxUpdate")
}

func TestAFailingAtomicUpgradeIsTriedThreeTimes(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	web := func(values string, spec ...string) string {
		return chartProfile(withOptions(release{name: "web", values: values}, "atomic: true"), spec...)
	}
	attempts := func() int { return c.summary("web").unit(f.expand(releaseUnit("web"))).Attempts }
	f.deploy(web("value: one"))

	f.mentions(f.applyInVain(web("{value: two, port: 70000}")), needsAnEdit, "70000")
	equal(f, "attempts", attempts(), 3)
	f.mentions(f.applyInVain(web("{value: two, port: 70000}", "maxConsecutiveFailures: 4")), needsAnEdit)
	equal(f, "attempts with a limit of the profile's", attempts(), 4)
	c.want(values{"web": "one"})
}

func TestAWaitCoversTheFetchThatItsChangeAsksFor(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	repo := f.newGit()
	repo.commit(tree{"a.yaml": configMap("web", "one")})
	var slow atomic.Bool
	opened := make(chan struct{})
	open := sync.OnceFunc(func() { close(opened) })
	server := f.serveHTTP(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if slow.Load() {
			<-opened
		}
		repo.ServeHTTP(w, request)
	}))
	t.Cleanup(open)
	f.deploy(fluxSource("GitRepository", "platform", server.URL+sandbox.GitPath, "interval: 1h"),
		profile("web", everywhere, "policyRefs: [{kind: GitRepository, name: platform}]"))

	repo.commit(tree{"a.yaml": configMap("web", "two")})
	slow.Store(true)
	f.mentions(f.fail("", "annotate", "gitrepository", "platform", "first=1", "--wait", "--timeout=0"), "fetching GitRepository")
	f.restart()
	f.mentions(f.fail("", "wait", "--timeout=0"), "fetching GitRepository")
	f.deploy(addon("unrelated", "1", everywhere))
	open()
	f.wait()
	c.want(values{"web": "two", "unrelated": "1"})

	// A fetch that brings nothing new ends the wait too.
	f.run("annotate", "gitrepository", "platform", "second=1", "--wait", timeoutFlag())
}

func TestAWaitCoversWhatIsStillToBePruned(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	web := profile("web", everywhere, policyRefs("web"))
	f.deploy(web, source("web", configMap("kept", "1"), configMap("other", "1"), configMap("dropped", "1")))

	// What cannot be read yet may be where the object has moved to.
	f.repo.SetHanging(true)
	f.apply(chartProfile(release{name: "heir"}), source("web", configMap("kept", "1"), configMap("other", "1")))
	c.awaitUnit("web", sourceUnit("web"), api.StateRemoving, "heir")
	f.mentions(f.fail(web, "apply", "-f", "-", "--wait", "--timeout=0"), "0 of 1 unit", "Removing")
	f.withdraw("heir")
	f.wait()
	c.want(values{"kept": "1", "other": "1"})
}

func TestAWaitNoticesARebuiltCluster(t *testing.T) {
	f := newFleet(t, "--probe-interval=1h")
	c := f.addProxiedCluster("a", bare)
	f.deploy(addon("base", "1", everywhere))

	rebuilt := f.newCluster("a", spare)
	c.proxy.PointAt(rebuilt.Address)
	f.deploy(addon("dependent", "1", everywhere, dependsOn("base")))
	rebuilt.want(values{"base": "1", "dependent": "1"})
	equal(f, "the order of the writes", rebuilt.applied(time.Time{}), []string{"base", "dependent"})

	// Now no change gives the worker a reason to look.
	c.kubectl("", "delete", "configmap", "base")
	c.proxy.PointAt(c.Address)
	f.deploy(addon("dependent", "1", everywhere, dependsOn("base")))
	c.want(values{"base": "1", "dependent": "1"})
}

func TestWithNoWorkerNoClusterIsCalledHealthy(t *testing.T) {
	f := newFleet(t, "--services=planner,status,gateway")
	worker := f.serve("deployer")
	c := f.addCluster("a", bare)
	f.deploy(addon("web", "1", everywhere))

	worker.Kill()
	f.mentions(c.awaitConnection(api.ConnectionDown).Status.FailureMessage, "no worker")
	var overview contract.Overview
	f.must(json.Unmarshal([]byte(f.run("status", "-o", "json")), &overview))
	equal(f, "clusters", overview.Clusters, contract.ClusterCounts{Total: 1, NotReady: 1})
	f.serve("deployer")
	c.awaitConnection(api.ConnectionHealthy)
}

func TestACheckOnAnUnservedKindFailsOnlyAtDeployment(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	check := func(list, kind string) string {
		return list + ": [{name: up, featureID: Resources, group: apps, version: v1, kind: " + kind + ", namespace: $NS}]"
	}
	f.apply(addon("web", "1", everywhere, check("validateHealths", "Deploymnet"), check("postDeleteChecks", "Gone")))
	c.awaitUnit("web", wire.ValidateHealths, api.StateFailed, "does not serve the kind Deploymnet", "did you mean Deployment in apps/v1?")
	f.withdraw("web")
	c.want(values{})
}
