package roster

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// suspicion is the silence after which a worker's lease is looked at.
const suspicion = 3 * renewInterval / 2

// Join starts a worker's lease and then puts it on the roster. The caller keeps the lease.
func Join(ctx context.Context, b *bus.Bus, worker wire.Worker) (*Lease, error) {
	if err := store.EnsureStreams(ctx, b); err != nil {
		return nil, err
	}
	lease, err := take(ctx, b, string(worker.ID), string(worker.ID), 0)
	if err != nil {
		return nil, err
	}
	return lease, b.Publish(ctx, Entry(ctx, b, worker))
}

// Entry is the message that puts a worker on the roster as it is now.
func Entry(ctx context.Context, b *bus.Bus, worker wire.Worker) bus.Message {
	return bus.Compose(ctx, b, wire.WorkerSubject(worker.ID), wire.TypeWorker, worker)
}

// Retire voids a worker's claims, and has the store refuse its writes from now on. The worker must be known to send
// nothing more to any cluster.
func Retire(ctx context.Context, b *bus.Bus, worker wire.Worker) error {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	worker.Gone = true
	return b.Publish(ctx, bus.Compose(ctx, b, wire.FenceSubject(worker.ID), wire.TypeFence, worker).WithTTL(), Entry(ctx, b, worker).WithTTL())
}

// reaper retires the workers whose leases have run out.
type reaper struct {
	bus *bus.Bus
	log *slog.Logger

	mu      sync.Mutex
	workers map[api.WorkerID]wire.Worker
	// heard gives when a renewal was last overheard, by the lease's subject. It only spares the store some reads.
	heard map[string]time.Time
}

// Reap retires dead workers until ctx ends. Any number of processes may do so at once.
func Reap(ctx context.Context, b *bus.Bus, log *slog.Logger) error {
	r := &reaper{bus: b, log: log, workers: map[api.WorkerID]wire.Worker{}, heard: map[string]time.Time{}}
	overhearing, err := b.Conn().Subscribe(wire.AllLeases, func(m *nats.Msg) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if _, known := r.heard[m.Subject]; known {
			r.heard[m.Subject] = time.Now()
		}
	})
	if err != nil {
		return err
	}
	defer func() { _ = overhearing.Unsubscribe() }()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return b.Follow(ctx, bus.Reader{Stream: bus.Outcomes, Subjects: []string{wire.AllWorkers}, Handle: func(m bus.Message) error {
			return bus.Handle(m, r.note)
		}})
	})
	group.Go(func() error {
		ticker := time.NewTicker(lookInterval)
		defer ticker.Stop()
		for vigils := map[api.WorkerID]*vigil{}; ; {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-ticker.C:
				r.look(ctx, vigils)
			}
		}
	})
	return group.Wait()
}

func (r *reaper) note(worker *wire.Worker) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	subject := wire.LeaseSubject(string(worker.ID))
	if worker.Gone {
		delete(r.workers, worker.ID)
		delete(r.heard, subject)
	} else {
		r.workers[worker.ID], r.heard[subject] = *worker, time.Time{}
	}
	return nil
}

func (r *reaper) look(ctx context.Context, vigils map[api.WorkerID]*vigil) {
	r.mu.Lock()
	silent := maps.Clone(r.workers)
	maps.DeleteFunc(silent, func(id api.WorkerID, _ wire.Worker) bool {
		return time.Since(r.heard[wire.LeaseSubject(string(id))]) < suspicion
	})
	r.mu.Unlock()
	maps.DeleteFunc(vigils, func(id api.WorkerID, _ *vigil) bool { _, still := silent[id]; return !still })
	for id, worker := range silent {
		if vigils[id] == nil {
			vigils[id] = &vigil{}
		}
		lease, lapsed, err := vigils[id].look(ctx, r.bus, string(id))
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			_ = store.EnsureStreams(ctx, r.bus) // The next look tells.
		}
		revoked := err == nil && vigils[id].sequence != 0 && lease.Holder == ""
		if lapsed && !revoked {
			// This fails if a renewal came in after all, and makes every later renewal fail.
			swapping, cancel := context.WithTimeout(ctx, leaveTimeout)
			_, err := r.bus.Swap(swapping, leaseMessage(ctx, r.bus, string(id), "").Replacing(vigils[id].sequence))
			cancel()
			revoked = err == nil
			if revoked {
				count(ctx, leaseRevoked)
				r.log.Warn("a worker's lease has run out", "worker", id, "shard", worker.Shard)
			}
		}
		if revoked {
			_ = Retire(ctx, r.bus, worker) // While it is on the roster, the next look tries again.
		}
	}
}
