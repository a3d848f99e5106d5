package roster

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Placement gives each partition's worker, or "" if there is none. Every worker computes the same from the roster, so
// none has to lead.
type Placement [wire.Partitions]api.WorkerID

// Place is rendezvous hashing with a bound: a partition goes to the worker that scores highest for it and is not full.
// Shares differ by one partition at most, and a worker that comes or goes moves little more than its own.
func Place(workers []api.WorkerID) (owners Placement) {
	if len(workers) == 0 {
		return owners
	}
	type bid struct {
		score     uint64
		partition int
		worker    api.WorkerID
	}
	bids := make([]bid, 0, len(workers)*wire.Partitions)
	for _, worker := range workers {
		for partition := range wire.Partitions {
			sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", partition, worker))
			bids = append(bids, bid{binary.BigEndian.Uint64(sum[:]), partition, worker})
		}
	}
	slices.SortFunc(bids, func(a, b bid) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.worker, b.worker)) })
	share, spare := wire.Partitions/len(workers), wire.Partitions%len(workers)
	taken := map[api.WorkerID]int{}
	for _, b := range bids {
		has := taken[b.worker]
		if owners[b.partition] != "" || has > share || has == share && spare == 0 {
			continue
		}
		owners[b.partition], taken[b.worker] = b.worker, has+1
		if has == share {
			spare--
		}
	}
	return owners
}
