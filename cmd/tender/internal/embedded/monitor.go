package embedded

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/pkg/contract"
)

const checkInterval = time.Second

// monitor watches the disk and the queue, and records how far the streams are written. After one failed write NATS
// takes no more on that stream until it is started again. So the monitor refuses new events while the disk still has
// room for the work of those that were accepted.
type monitor struct {
	nats   *server.Server
	bus    *bus.Bus
	home   connect.Home
	gate   *gate
	logger *logger
	free   func(dir string) uint64
	// mostQueued is how many events one token may have waiting.
	mostQueued uint64
	// restart is closed once the disk takes writes again after a failed one.
	restart chan struct{}

	// seen is what the last check saw, and saved what is in the checkpoint file.
	seen, saved checkpoint
	refusing    map[contract.Sender]string
}

func (m *monitor) run(ctx context.Context) {
	failed := m.logger.writeFailed
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-failed:
			failed = nil
			m.check(ctx)
		case <-time.After(checkInterval):
			m.check(ctx)
			if failed == nil && storeSpace(m.home, m.free) >= limits.DiskReserve && takesWrites(m.home) {
				close(m.restart)
				return
			}
		}
	}
}

func (m *monitor) check(ctx context.Context) {
	reasons := map[contract.Sender]string{}
	free, fault := storeSpace(m.home, m.free), m.logger.writeFault.Load()
	passesUrgent := free < limits.DiskReserve && free >= leastForUrgent && fault == nil
	switch {
	case free < limits.DiskReserve:
		reasons[everybody] = fmt.Sprintf("the disk of Tender's store is full: it has %d MiB free, and changes need %d. They are taken again once there is room", free>>20, limits.DiskReserve>>20)
		if passesUrgent {
			reasons[everybody] += ". An admin can still pause, resume and revoke"
		}
	case fault != nil:
		reasons[everybody] = fmt.Sprintf("the disk of Tender's store has failed a write (%s). Changes are taken again once it works", *fault)
	default:
		m.findFloods(ctx, reasons)
	}
	if err := m.gate.refuse(reasons, passesUrgent); err != nil {
		m.logger.log.Error("cannot protect the store", "error", err)
	}
	for sender, reason := range reasons {
		if m.refusing[sender] == "" {
			m.logger.log.Error("events are refused", "reason", reason)
		}
	}
	if len(reasons) == 0 && len(m.refusing) > 0 {
		m.logger.log.Info("events are taken again")
	}
	m.refusing = reasons

	// What a stream shows may not be synced yet, but what it showed at the last check is.
	if now, err := currentCheckpoint(m.nats); err == nil {
		m.save(m.seen.within(now))
		m.seen = now
	}
}

// findFloods keeps one token from filling the queue for all.
func (m *monitor) findFloods(ctx context.Context, reasons map[contract.Sender]string) {
	queued, err := store.InboxOf(m.bus).QueuedBySender(ctx, m.mostQueued)
	if err != nil { // There may be no stream yet, and the next check looks again.
		maps.Copy(reasons, m.refusing)
		delete(reasons, everybody)
	}
	for sender, events := range queued {
		if sender != everybody && events >= m.mostQueued {
			reasons[sender] = fmt.Sprintf("the token %s has %d or more events that wait for the planner, which is the limit", sender, m.mostQueued)
		}
	}
}

// save reports whether the checkpoint file now holds written. After a failed write it saves nothing, since a stream may
// then show messages that are not on disk.
func (m *monitor) save(written checkpoint) bool {
	if m.logger.writeFault.Load() != nil {
		return false
	}
	if !maps.Equal(written, m.saved) && written.save(m.home) != nil {
		return false
	}
	m.saved = written
	return true
}
