package migration

import (
	"context"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// The first release looks at the format only as a service starts, or as a worker joins. What is already running is stopped
// by barriers: messages that it must read and cannot. They stay for good, for a process that wakes late.

// workersBarrier is among the subjects on which the first release's workers read claims, whatever their type.
// This release's workers filter it out, and its status service passes over a fence.
const workersBarrier = "tender.claim.format-2"

const barrierText = "the store has format 2, and this release of Tender must be upgraded"

// readersBarrier is a wire.Migration. To the first release it is a change whose number cannot be read.
func (m *migration) readersBarrier(ctx context.Context, done bool) bus.Message {
	return bus.Compose(ctx, m.bus, wire.MigrationSubject, wire.TypeChange, struct {
		wire.Migration
		Number string `json:"number"`
	}{wire.Migration{To: wire.Format, Done: done}, barrierText})
}

// stopReaders also fences the leading planner, since its every write names the stream's last message.
func (m *migration) stopReaders(ctx context.Context) error {
	if barrier, err := m.bus.Last(ctx, bus.Desired, wire.MigrationSubject); err != nil || barrier.Sequence != 0 {
		return err
	}
	// An idle leader watches only this subject, and ends its term at any message there.
	restore, sequence, err := bus.LastOf[wire.Restore](ctx, m.bus, bus.Desired, wire.RestoreSubject)
	if err != nil {
		return err
	}
	restore.Done = restore.Done || sequence == 0
	_, err = m.bus.Swap(ctx,
		m.readersBarrier(ctx, false).Replacing(0),
		bus.Compose(ctx, m.bus, wire.RestoreSubject, wire.TypeRestore, restore).Replacing(sequence),
	)
	return err
}

// stopWorkers returns once every worker is retired, and so can store nothing and sends nothing to any cluster. A worker
// that reads the barrier retires itself. The lease of any other runs out.
func (m *migration) stopWorkers(ctx context.Context) error {
	if converted, err := m.recordsConverted(ctx); err != nil || converted {
		return err
	}
	if err := m.bus.Publish(ctx, bus.Compose(ctx, m.bus, workersBarrier, wire.TypeFence, barrierText)); err != nil {
		return err
	}
	reaping, stop := context.WithCancel(ctx)
	reaped := make(chan struct{})
	go func() {
		defer close(reaped)
		_ = roster.Reap(reaping, m.bus, m.log) // If it fails, so does the reading below.
	}()
	defer func() {
		stop()
		<-reaped
	}()
	for {
		live, err := m.liveWorkers(ctx)
		// Once another planner has converted the records, the workers may be this release's.
		converted, convertedErr := m.recordsConverted(ctx)
		if err = errors.Join(err, convertedErr); err != nil || live == 0 || converted {
			return err
		}
		m.logProgress("wait for workers to stop", 0, uint64(live))
		if err := clock.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

func (m *migration) liveWorkers(ctx context.Context) (int, error) {
	live := map[api.WorkerID]bool{}
	_, err := m.bus.Load(ctx, bus.Reader{Stream: bus.Outcomes, Subjects: []string{wire.AllWorkers}, Handle: func(message bus.Message) error {
		return bus.Handle(message, func(worker *wire.Worker) error {
			live[worker.ID] = true
			if worker.Gone {
				delete(live, worker.ID)
			}
			return nil
		})
	}})
	return len(live), err
}
