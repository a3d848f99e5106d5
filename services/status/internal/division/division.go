// Package division decides which status replica holds which partitions, from what the replicas tell each other. It does
// no I/O and reads no clock.
//
// No answer depends on the replicas' agreeing: whoever adds parts up checks them with Covers. A wrong guess at who is
// alive costs only time.
package division

import (
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Replica names one run of the status service. It has no comma.
type Replica = api.WorkerID

// Division names the replicas among which the partitions are divided. The zero value has none.
type Division string

// Among returns the division among some replicas.
func Among(replicas ...Replica) Division {
	names := make([]string, len(replicas))
	for i, replica := range replicas {
		names[i] = string(replica)
	}
	slices.Sort(names)
	return Division(strings.Join(names, ","))
}

// Replicas are in order.
func (d Division) Replicas() (replicas []Replica) {
	for name := range strings.FieldsFuncSeq(string(d), func(r rune) bool { return r == ',' }) {
		replicas = append(replicas, Replica(name))
	}
	return replicas
}

// Share is the partitions that one replica holds.
func (d Division) Share(replica Replica) (share wire.PartitionSet) {
	for partition, owner := range roster.Place(d.Replicas()) {
		share[partition] = owner == replica
	}
	return share
}

// Covers reports whether some shares have each partition exactly once.
func Covers(shares []wire.PartitionSet) bool {
	var covered wire.PartitionSet
	for i := range shares {
		for partition, has := range shares[i] {
			if has && covered[partition] {
				return false
			}
			covered[partition] = covered[partition] || has
		}
	}
	return covered == wire.AllPartitions()
}
