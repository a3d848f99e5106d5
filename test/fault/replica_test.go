package fault

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

// leadingPlanner is the running one that has led in the latest epoch.
func (f *fleet) leadingPlanner() (leader *sandbox.Member) {
	f.t.Helper()
	latest := 0
	for _, planner := range f.running("planner") {
		for _, match := range regexp.MustCompile(`"the planner leads".* epoch=(\d+)`).FindAllStringSubmatch(planner.Log(), -1) {
			if epoch, _ := strconv.Atoi(match[1]); epoch > latest {
				leader, latest = planner, epoch
			}
		}
	}
	if leader == nil {
		f.t.Fatal("no planner has led")
	}
	return leader
}

// acknowledge makes a change that no later one repeats, so that its loss would show, and notes it in want.
func (f *fleet) acknowledge(want values) {
	f.t.Helper()
	name := "change-" + strconv.Itoa(len(want))
	f.apply(addon(name, "1"))
	want[name] = "1"
}

func TestKillingTheLeadingPlannerLosesNothing(t *testing.T) {
	f := newFleet(t, "planner", "planner", "status", "deployer")
	f.addClusters(2)
	want := values{}
	for range 3 {
		// A planner acknowledges before it plans, so the kill races with that.
		f.acknowledge(want)
		f.leadingPlanner().Kill()
		f.wait()
		f.want(want)
		f.acknowledge(want)
		f.start("planner")
	}
	f.wait()
	f.want(want)
	f.equal("writes", len(f.requests(time.Time{}).Writes().On("configmaps").Succeeded()), len(want)*len(f.clusters))
	f.wantNothingDeleted()
}

func TestFrozenPlannerWakesAndChangesNothing(t *testing.T) {
	f := newFleet(t, "planner", "planner", "status", "deployer")
	f.addClusters(2)
	f.deploy(addon("web", "1"), addon("dropped", "1"))
	frozen := f.leadingPlanner()
	f.must(frozen.Freeze())
	// This event is on its way to the frozen planner before the other takes over.
	f.apply(addon("web", "2"))
	f.run("", "delete", "clusterprofile", "dropped", "--yes")
	f.deploy(addon("web", "3"), addon("added", "1"))
	before, logged, woken := f.run("", "get", "configmap", "-o", "json"), len(frozen.Log()), time.Now()

	f.must(frozen.Thaw())
	f.await("the planner to find that its term is over", func() (any, bool) {
		said := frozen.Log()[logged:]
		return said, strings.Contains(said, "another planner leads") || strings.Contains(said, "starts again from the store")
	})
	f.wait()
	f.equal("stored ConfigMaps", f.run("", "get", "configmap", "-o", "json"), before)

	// It must also be fit to lead again.
	for _, planner := range f.running("planner") {
		if planner != frozen {
			planner.Kill()
		}
	}
	f.deploy(addon("later", "1", "web"))
	f.want(values{"web": "3", "added": "1", "later": "1"})
	f.equal("writes", f.requests(woken).Writes().Names(), []string{"later", "later"})
}

func TestKillingAStatusReplicaLosesNothing(t *testing.T) {
	f := newFleet(t, "planner", "status", "status", "deployer")
	c := f.addClusters(1)[0]
	f.apply(gated("1"))
	c.awaitGate(f.running("deployer")...)
	waited := make(chan error, 1)
	go func() {
		_, err := f.Run(t.Context(), "", "wait", "--timeout", patience.String())
		waited <- err
	}()

	want := values{"db": "1", "web": "1"}
	for _, replica := range f.running("status") {
		f.acknowledge(want)
		replica.Kill()
		listed := strings.Count(f.run("", "get", "clusterprofile", "-o", "json"), `"kind": "ClusterProfile"`)
		f.equal("profiles that the other replica lists", listed, len(want))
		f.start("status")
	}
	c.openGate()
	f.must(<-waited)
	f.want(want)
}

func TestLosingOneOfThreeStatusReplicasLeavesAnswersWhole(t *testing.T) {
	f := newFleet(t, "planner", "status", "status", "status", "deployer")
	f.addClusters(6)
	f.deploy(addon("web", "1"))
	wantWhole := func(when string, profiles int) {
		t.Helper()
		listed := strings.Count(f.run("", "get", "clustersummary", "-o", "json"), `"kind": "ClusterSummary"`)
		f.equal("summaries "+when, listed, profiles*len(f.clusters))
	}
	wantWhole("with three replicas", 1)
	f.running("status")[0].Kill()
	wantWhole("after a kill", 1)
	f.deploy(addon("db", "1"))
	wantWhole("after a change", 2)

	frozen := f.start("status")
	wantWhole("after a join", 2)
	f.must(frozen.Freeze())
	wantWhole("with a frozen replica", 2)
	f.must(frozen.Thaw())
	f.deploy(addon("cache", "1"))
	wantWhole("after it has woken", 3)
	f.want(values{"web": "1", "db": "1", "cache": "1"})
}
