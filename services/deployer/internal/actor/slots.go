package actor

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
)

// These bound what one cluster is asked at once, and how many Helm actions compute at once, and so the worker's memory.
const (
	unitsPerCluster = 16
	helmPerCluster  = 4
)

func helmPerWorker() int { return 4 * runtime.GOMAXPROCS(0) }

// Work that has had a worker's slot for this long is waiting for its cluster, and must not hold up the others.
const (
	busyPatience      = 3 * time.Second
	computingPatience = time.Second
)

// Exert implements work.Books.
func (r *run) Exert(ctx context.Context) error {
	if r.exerted {
		return nil
	}
	r.exerted = true
	return r.occupy(ctx, r.ownComputing, r.computing, computingPatience)
}

// occupy takes a slot of the cluster and then one of the worker, until the run rests.
func (r *run) occupy(ctx context.Context, cluster, worker slots, patience time.Duration) error {
	ofCluster, err := cluster.take(ctx)
	if err != nil {
		return err
	}
	r.hold(ofCluster)
	return r.occupyWorker(ctx, worker, patience)
}

func (r *run) occupyWorker(ctx context.Context, worker slots, patience time.Duration) error {
	release, err := worker.take(ctx)
	if err != nil {
		return err
	}
	forfeit := time.AfterFunc(patience, func() { release(); r.turn.forfeit() })
	r.leaveWorker = func() { forfeit.Stop(); release() }
	r.hold(r.leaveWorker)
	return nil
}

func (r *run) hold(release func()) {
	r.slotMu.Lock()
	defer r.slotMu.Unlock()
	r.releases = append(r.releases, release)
}

// SyncAside implements work.Books.
func (r *run) SyncAside(ctx context.Context) error {
	r.leaveWorker()
	if err := r.Sync(ctx); err != nil {
		return err
	}
	return r.occupyWorker(ctx, r.busy, busyPatience)
}

func (r *run) rest() {
	r.slotMu.Lock()
	defer r.slotMu.Unlock()
	for _, release := range r.releases {
		release()
	}
	r.releases = nil
}

type slots chan struct{}

func newSlots(n int) slots { return make(slots, n) }

// take waits for a slot. The function that it returns gives the slot back, and may be called again.
func (s slots) take(ctx context.Context) (release func(), err error) {
	select {
	case s <- struct{}{}:
		return s.releaser(), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s slots) releaser() func() {
	var released atomic.Bool
	return func() {
		if !released.Swap(true) {
			<-s
		}
	}
}
