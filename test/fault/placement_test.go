package fault

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

func TestNewWorkerTakesItsShareWithNoWrite(t *testing.T) {
	f := newFleet(t, "planner", "status", "deployer", "deployer", "deployer")
	clusters := f.addClusters(96)
	f.deploy(addon("web", "1"))
	before := f.awaitPlacement(f.running("deployer"), nil)
	deployed := time.Now()

	newcomer := f.start("deployer")
	f.awaitPlacement(f.running("deployer"), func(p sandbox.Placement) bool { return len(p.Of(newcomer)) >= len(clusters)/12 })
	// Whatever a move sets off has begun by the time that a later change has gone through.
	f.deploy(addon("later", "1", "web"))
	after := f.awaitPlacement(f.running("deployer"), nil)
	moved := slices.DeleteFunc(slices.Clone(clusters), func(c *cluster) bool { return before[c.name] == after[c.name] })
	// A quarter is due. Workers' names are random, and these bounds are over four standard deviations from it.
	if len(moved) < len(clusters)/12 || len(moved) > len(clusters)/2 {
		t.Errorf("%d of %d clusters moved, want about a quarter", len(moved), len(clusters))
	}
	f.none("write but the later change's", f.requests(deployed).Writes().Where(func(r sandbox.Request) bool { return r.Name != "later" }))

	placed := time.Now()
	f.deploy(addon("web", "2"))
	f.want(values{"web": "2", "later": "1"})
	writes := f.requests(placed).Writes()
	for _, c := range clusters {
		f.equal("writes to "+c.name+" by its worker", writes.In(c.name).Where(by(after[c.name])).Names(), []string{"web"})
	}
	f.equal("writes", len(writes), len(clusters))

	roster, err := f.Roster(t.Context())
	f.must(err)
	var want []sandbox.WorkerLoad
	for _, worker := range f.running("deployer") {
		want = append(want, sandbox.WorkerLoad{Name: worker.WorkerNames()[0], Shard: "default", Clusters: len(after.Of(worker))})
	}
	slices.SortFunc(want, func(a, b sandbox.WorkerLoad) int { return strings.Compare(a.Name, b.Name) })
	f.equal("workers", roster, sandbox.Roster{Items: want, Shards: []sandbox.ShardLoad{{Name: "default", Workers: 4, Clusters: len(clusters)}}})
}

func TestShardKeyDecidesWhoServes(t *testing.T) {
	f := newFleet(t, "planner", "status")
	plain := f.start("deployer")
	clusters := f.addClusters(2)
	stays, moves := clusters[0], clusters[1]
	f.deploy(release("db", "value: 1"), addon("web", "1"))
	deployed := time.Now()

	moves.setShard("edge")
	f.await("the cluster to be let go", func() (any, bool) {
		placement, err := f.Placement(t.Context())
		f.must(err)
		return placement, placement[moves.name] == nil
	})
	f.apply(addon("web", "2"))
	stays.await(values{"db": "1", "web": "2"})
	for _, kind := range []string{"sveltoscluster", "clustersummary"} {
		if out := f.run("", "get", kind, "-o", "json"); !strings.Contains(out, "the shard edge has no worker") {
			t.Errorf("no %s says that its shard has no worker:\n%s", kind, out)
		}
	}
	f.await("a backlog in the shard edge alone", func() (any, bool) {
		roster, err := f.Roster(t.Context())
		f.must(err)
		return roster, slices.Equal(roster.Shards, []sandbox.ShardLoad{{Name: "default", Workers: 1, Clusters: 1}, {Name: "edge", Clusters: 1, Backlog: 1}})
	})

	edge := f.start("deployer", "--shard-key", "edge")
	f.wait()
	f.want(values{"db": "1", "web": "2"})
	f.none("request from the shard that was left", moves.requests(deployed).Where(by(plain)))
	f.none("request from a shard that was never named", stays.requests(deployed).Where(by(edge)))
	f.equal("writes after the handover", moves.requests(deployed).Writes().Names(), []string{"web"})

	back := time.Now()
	moves.setShard("")
	moves.awaitWorker(plain)
	f.deploy(addon("web", "3"))
	f.equal("writes after the way back", moves.requests(back).Writes().Where(by(plain)).Names(), []string{"web"})
	f.none("write from the shard that was left", moves.requests(back).Writes().Where(by(edge)))
	f.wantNothingDeleted()
}

func TestClusterThatComesBackToAShardRevivesNoOldJob(t *testing.T) {
	for name, absence := range map[string]func(f *fleet, a *sandbox.Member) (end func()){
		"its worker runs": func(*fleet, *sandbox.Member) func() { return func() {} },
		// It then finds the old plan in its memory, and the newer ones only in the stream.
		"its worker is frozen": func(f *fleet, a *sandbox.Member) func() {
			f.must(a.Freeze())
			return func() { f.must(a.Thaw()) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, "planner", "status")
			a, b := f.start("deployer", "--shard-key", "a"), f.start("deployer", "--shard-key", "b")
			c := f.addClusters(1)[0]
			c.setShard("a")
			f.deploy(addon("dropped", "1"), addon("web", "1"))

			end := absence(f, a)
			c.setShard("b")
			c.awaitWorker(b)
			f.run("", "delete", "clusterprofile", "dropped", "--yes")
			f.deploy(addon("web", "2"), addon("added", "1"))
			away := time.Now()

			c.setShard("a")
			end()
			c.awaitWorker(a)
			f.deploy(addon("later", "1", "web", "added"))
			f.want(values{"web": "2", "added": "1", "later": "1"})
			f.equal("writes", c.requests(away).Writes().Names(), []string{"later"})
		})
	}
}
