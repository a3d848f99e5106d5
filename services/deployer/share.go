package deployer

import (
	"context"
	"maps"
	"sync"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// share is the reading of some partitions' plans and claims. A worker reads no others.
type share struct {
	stop    context.CancelFunc
	readers sync.WaitGroup
}

func (s *share) end() {
	if s != nil {
		s.stop()
		s.readers.Wait()
	}
}

// wantedPartitions returns those that the worker is to read, and whether it must start anew for that. A partition that it
// has lost is read for as long as a claim there may name it.
func (w *worker) wantedPartitions() (wanted wire.PartitionSet, changed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.hasRoster {
		return wanted, false
	}
	wanted = w.doubtful
	for partition, owner := range w.owners {
		wanted[partition] = wanted[partition] || owner == w.id
	}
	if w.reading != nil && wanted == *w.reading {
		return wanted, false
	}
	handingOver := false
	for partition, served := range w.servedIn {
		if served > 0 && !wanted[partition] {
			wanted[partition], handingOver = true, true
		}
	}
	return wanted, w.reading == nil || !w.reading.Covers(wanted) || !handingOver
}

// readShare starts to read some partitions from their beginning, and forgets the others. A reader that ends by itself calls fail.
func (w *worker) readShare(ctx context.Context, partitions wire.PartitionSet, fail func(error)) *share {
	readers := []bus.Reader{{Stream: bus.Desired, Subjects: append(partitions.Plans(w.shard), wire.MarkSubject), Handle: w.noteDesired}}
	if claims := partitions.Claims(); claims != nil {
		readers = append(readers, bus.Reader{Stream: bus.Outcomes, Subjects: claims, Handle: w.noteClaim})
	}
	w.mu.Lock()
	w.reading, w.loading = &partitions, len(readers)
	maps.DeleteFunc(w.plans, func(cluster api.Key, _ planHead) bool { return !partitions.Has(cluster) })
	maps.DeleteFunc(w.claims, func(cluster api.Key, _ claim) bool { return !partitions.Has(cluster) })
	w.mu.Unlock()

	ctx, stop := context.WithCancel(ctx)
	s := &share{stop: stop}
	for _, reader := range readers {
		reader.Loaded = w.loaded
		s.readers.Go(func() {
			if err := w.bus.Follow(ctx, reader); ctx.Err() == nil {
				fail(err)
			}
		})
	}
	return s
}

func (w *worker) loaded(uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loading--
	if w.loading == 0 {
		w.wakeUp()
		w.Ready()
	}
}
