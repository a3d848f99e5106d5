package roster

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestSharesAreEvenAndAJoinMovesLittle(t *testing.T) {
	for seed := range 20 {
		workers := []api.WorkerID{api.WorkerID(fmt.Sprint("first", seed))}
		for n := 1; n < 10; n++ {
			before := Place(workers)
			workers = append(workers, api.WorkerID(fmt.Sprint("worker", seed, n)))
			after := Place(workers)
			shares, moved := map[api.WorkerID]int{}, 0
			for partition, owner := range after {
				shares[owner]++
				if owner != before[partition] {
					moved++
				}
			}
			fair := wire.Partitions / (n + 1)
			for _, worker := range workers {
				if shares[worker] != fair && shares[worker] != fair+1 {
					t.Fatalf("the shares are %v", shares)
				}
			}
			if moved > fair+wire.Partitions/10 {
				t.Errorf("a worker joining %d moved %d partitions, for a share of %d", n, moved, fair)
			}
			slices.Reverse(workers)
			if Place(workers) != after {
				t.Fatal("the order of the roster matters")
			}
		}
	}
}
