package fault

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"
)

var outage = flag.Duration("outage", 15*time.Second, "how long all of NATS stays down; the default outlasts a lease and every request's timeout")

func TestKillingAnyNATSNodeLosesNothing(t *testing.T) {
	f := newFleet(t, "planner", "planner", "status", "status", "deployer", "deployer")
	f.addClusters(4)
	f.deploy(release("db", "value: 1"))
	deployed := time.Now()
	for _, node := range f.NATS.Nodes {
		streams, err := node.Streams(t.Context())
		f.must(err)
		var held []string
		for _, stream := range streams {
			held = append(held, fmt.Sprint(stream.Name, " ", stream.Config.Replicas, " ", stream.Config.Storage))
		}
		slices.Sort(held)
		f.equal("streams on "+node.Name, held, []string{
			"TENDER_BLOBS 3 file", "TENDER_DESIRED 3 file", "TENDER_EVENTS 3 file", "TENDER_LEASES 3 file",
			"TENDER_LOGINS 3 file", "TENDER_NOTICES 3 file", "TENDER_OUTCOMES 3 file", "TENDER_TOLD 3 file", "TENDER_VERDICTS 3 file",
		})
	}

	want := values{"db": "1"}
	for _, node := range f.NATS.Nodes {
		f.acknowledge(want)
		node.Kill()
		// Neither a read nor a change is tried twice: both must ride out the choice of new leaders.
		f.run("", "get", "clusterprofile")
		f.acknowledge(want)
		f.wait()
		f.want(want)
		f.must(node.Start(t.Context()))
		f.must(f.NATS.Await(t.Context()))
	}
	f.none("write to the release", f.requests(deployed).Writes().On("secrets"))
	f.wantNothingDeleted()
}

func TestNATSOutageRemovesNothing(t *testing.T) {
	f := newFleet(t, "planner", "planner", "status", "deployer", "deployer")
	f.addClusters(4)
	f.deploy(release("db", "value: 1"), addon("web", "1", "db"))
	deployed := time.Now()
	want := values{"db": "1", "web": "1"}

	f.acknowledge(want)
	f.NATS.Close()
	time.Sleep(*outage)
	for _, node := range f.NATS.Nodes {
		f.must(node.Start(t.Context()))
	}
	f.wait()
	f.want(want)
	f.acknowledge(want)
	f.wait()
	f.want(want)

	for _, write := range f.requests(deployed).Writes() {
		if write.Name != "change-2" && write.Name != "change-3" {
			t.Errorf("a write to what was in sync: %+v", write)
		}
	}
	f.wantNothingDeleted()
	for _, member := range f.Members() {
		if member.Exited() {
			t.Errorf("%s has ended", member)
		}
	}
}
