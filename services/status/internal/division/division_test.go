package division

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
)

func TestOnlyTheSharesOfOneDivisionCoverTheFleet(t *testing.T) {
	two, three := Among("b", "a"), Among("a", "b", "c")
	for name, c := range map[string]struct {
		shares []wire.PartitionSet
		want   bool
	}{
		"one alone":           {[]wire.PartitionSet{Among("a").Share("a")}, true},
		"three":               {[]wire.PartitionSet{three.Share("a"), three.Share("b"), three.Share("c")}, true},
		"one is missing":      {[]wire.PartitionSet{three.Share("a"), three.Share("b")}, false},
		"one counts twice":    {[]wire.PartitionSet{two.Share("a"), two.Share("b"), three.Share("c")}, false},
		"one has not grown":   {[]wire.PartitionSet{two.Share("a"), three.Share("b")}, false},
		"nobody has answered": {nil, false},
	} {
		if got := Covers(c.shares); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestADivisionIsReadyWhileAllItsReplicasHoldIt(t *testing.T) {
	start, both, peers := time.Unix(0, 0), Among("a", "b"), Peers{}
	want := func(when string, wanted Division, ready bool) {
		t.Helper()
		if peers.Wanted() != wanted || peers.Ready(both) != ready {
			t.Errorf("%s: %q is wanted, and ready is %t", when, peers.Wanted(), peers.Ready(both))
		}
	}
	later := start.Add(silenceLimit + 1)
	peers.Hear(Hello{Replica: "a", Holds: []Division{both}}, later)
	peers.Hear(Hello{Replica: "b"}, start)
	want("while b loads", both, false)
	peers.Hear(Hello{Replica: "b", Holds: []Division{both}}, start)
	want("once b has loaded", both, true)
	peers.Expire(later, later)
	want("after a could not hear", both, true)
	peers.Expire(start, later)
	want("after b's silence", "a", false)
	peers.Hear(Hello{Replica: "b", Holds: []Division{both}, Leaving: true}, later)
	want("while b hands over", "a", true)
	peers.Hear(Hello{Replica: "b", Gone: true}, later)
	want("once b is gone", "a", false)
}
