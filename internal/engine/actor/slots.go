package actor

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/tenderfleet/tender/internal/redact"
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
	return r.occupy(ctx, r.ownComputing, r.computing)
}

// occupy takes a slot of the cluster and then one of the worker, until the run rests.
func (r *run) occupy(ctx context.Context, cluster slots, worker *pool) error {
	release, err := r.queue(ctx, func(last *jam) (func(), error) { return cluster.take(ctx, last) })
	if err != nil {
		return err
	}
	r.hold(release)
	return r.occupyWorker(ctx, worker)
}

func (r *run) occupyWorker(ctx context.Context, worker *pool) error {
	release, err := r.queue(ctx, func(last *jam) (func(), error) { return worker.take(ctx, last, r) })
	if err != nil {
		return err
	}
	r.leaveWorker = release
	r.hold(release)
	return nil
}

// queue waits for a slot only while the cluster has answered since the last jam. Until it has, the run holds nothing
// that other clusters need.
func (r *run) queue(ctx context.Context, take func(last *jam) (release func(), err error)) (release func(), err error) {
	for {
		last := r.jams.last.Load()
		if !r.client.Pulse.AnsweredSince(last.at) {
			r.stepAside()
			if err := r.awaitProbe(ctx); err != nil {
				return nil, err
			}
			continue
		}
		release, err = take(last)
		if !errors.Is(err, errJammed) {
			return release, err
		}
	}
}

func (r *run) stepAside() {
	if r.leaveWorker != nil {
		r.leaveWorker()
	}
	r.turn.forfeit()
}

// awaitProbe has the cluster probed. A probe that fails cancels the run, unless it is a dry run for `tender plan`.
func (r *run) awaitProbe(ctx context.Context) error {
	call := r.callProbe()
	select {
	case <-call.over:
		if call.failed && ctx.Err() == nil {
			return redact.Errorf("the cluster does not answer")
		}
	case <-ctx.Done():
	}
	return ctx.Err()
}

// silence implements holder.
func (r *run) silence(now time.Time) time.Duration {
	if r.task.Client == nil {
		return 0
	}
	return r.task.Client.Pulse.Silence(now)
}

// evicted implements holder. If the cluster is frozen, the probe ends the run sooner than its request would.
func (r *run) evicted() {
	r.turn.forfeit()
	if !r.client.Pulse.AnsweredSince(r.jams.last.Load().at) {
		r.callProbe()
	}
}

func (r *run) hold(release func()) {
	r.slotMu.Lock()
	defer r.slotMu.Unlock()
	r.releases = append(r.releases, release)
}

// SyncAside implements work.Books.
func (r *run) SyncAside(ctx context.Context) error {
	r.jams.noteWork(r.client.Pulse.Latency())
	r.leaveWorker()
	if err := r.Sync(ctx); err != nil {
		return err
	}
	return r.occupyWorker(ctx, r.busy)
}

func (r *run) rest() {
	r.slotMu.Lock()
	defer r.slotMu.Unlock()
	if len(r.releases) > 0 {
		r.jams.noteWork(r.client.Pulse.Latency())
	}
	for _, release := range r.releases {
		release()
	}
	r.releases = nil
}
