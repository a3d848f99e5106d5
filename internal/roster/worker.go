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

// checkAfter is how long a worker must send no renewal before its lease is read from the store.
const checkAfter = 3 * renewInterval / 2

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
	// renewed gives when a renewal last went by on NATS, by the lease's subject. It only spares the store some reads.
	renewed map[string]time.Time
}

// Reap retires dead workers until ctx ends. Any number of processes may do so at once.
func Reap(ctx context.Context, b *bus.Bus, log *slog.Logger) error {
	r := &reaper{bus: b, log: log, workers: map[api.WorkerID]wire.Worker{}, renewed: map[string]time.Time{}}
	renewals, err := b.Conn().Subscribe(wire.AllLeases, func(m *nats.Msg) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if _, known := r.renewed[m.Subject]; known {
			r.renewed[m.Subject] = time.Now()
		}
	})
	if err != nil {
		return err
	}
	defer func() { _ = renewals.Unsubscribe() }()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return b.Follow(ctx, bus.Reader{Stream: bus.Outcomes, Subjects: []string{wire.AllWorkers}, Handle: func(m bus.Message) error {
			return bus.Handle(m, r.track)
		}})
	})
	group.Go(func() error {
		ticker := time.NewTicker(checkInterval)
		defer ticker.Stop()
		watches := map[api.WorkerID]*leaseWatch{}
		for {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-ticker.C:
				r.check(ctx, watches)
			}
		}
	})
	return group.Wait()
}

func (r *reaper) track(worker *wire.Worker) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	subject := wire.LeaseSubject(string(worker.ID))
	if worker.Gone {
		delete(r.workers, worker.ID)
		delete(r.renewed, subject)
	} else {
		r.workers[worker.ID] = *worker
		r.renewed[subject] = time.Time{}
	}
	return nil
}

func (r *reaper) check(ctx context.Context, watches map[api.WorkerID]*leaseWatch) {
	r.mu.Lock()
	silent := maps.Clone(r.workers)
	maps.DeleteFunc(silent, func(id api.WorkerID, _ wire.Worker) bool {
		return time.Since(r.renewed[wire.LeaseSubject(string(id))]) < checkAfter
	})
	r.mu.Unlock()
	maps.DeleteFunc(watches, func(id api.WorkerID, _ *leaseWatch) bool {
		_, stillSilent := silent[id]
		return !stillSilent
	})
	for id, worker := range silent {
		if watches[id] == nil {
			watches[id] = &leaseWatch{}
		}
		lease, lapsed, err := watches[id].check(ctx, r.bus, string(id))
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			_ = store.EnsureStreams(ctx, r.bus) // The next check shows whether it worked.
		}
		revoked := err == nil && watches[id].sequence != 0 && lease.Holder == ""
		if lapsed && !revoked {
			// This fails if a renewal came in after all, and makes every later renewal fail.
			swapping, cancel := context.WithTimeout(ctx, leaveTimeout)
			_, err := r.bus.Swap(swapping, leaseMessage(ctx, r.bus, string(id), "").Replacing(watches[id].sequence))
			cancel()
			revoked = err == nil
			if revoked {
				count(ctx, leaseRevoked)
				r.log.Warn("a worker's lease has run out", "worker", id, "shard", worker.Shard)
			}
		}
		if revoked {
			_ = Retire(ctx, r.bus, worker) // While it is on the roster, the next check tries again.
		}
	}
}
