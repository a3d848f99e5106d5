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

const roundInterval = time.Second

// warden looks after the store. After one failed write NATS takes no more on that stream until it is started again, so
// the warden turns events away while there is still a reserve for those that it has let in.
type warden struct {
	nats   *server.Server
	bus    *bus.Bus
	home   connect.Home
	door   *door
	logger *logger
	free   func(dir string) uint64
	// mostQueued is how many events one token may have waiting.
	mostQueued uint64
	// restart is closed once the disk takes writes again after a failed one.
	restart chan struct{}

	// seen is what the last round saw, and noted what is on disk.
	seen, noted extents
	refusing    map[contract.Sender]string
}

func (w *warden) run(ctx context.Context) {
	failed := w.logger.writeFailed
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-failed:
			failed = nil
			w.round(ctx)
		case <-time.After(roundInterval):
			w.round(ctx)
			if failed == nil && storeSpace(w.home, w.free) >= limits.DiskReserve && takesWrites(w.home) {
				close(w.restart)
				return
			}
		}
	}
}

func (w *warden) round(ctx context.Context) {
	reasons := map[contract.Sender]string{}
	if free := storeSpace(w.home, w.free); free < limits.DiskReserve {
		reasons[everybody] = fmt.Sprintf("the disk of Tender's store is full: it has %d MiB free, and changes need %d. They are taken again once there is room", free>>20, limits.DiskReserve>>20)
	} else if fault := w.logger.writeFault.Load(); fault != nil {
		reasons[everybody] = fmt.Sprintf("the disk of Tender's store has failed a write (%s). Changes are taken again once it works", *fault)
	} else {
		w.findFloods(ctx, reasons)
	}
	if err := w.door.refuse(reasons); err != nil {
		w.logger.log.Error("cannot protect the store", "error", err)
	}
	for sender, reason := range reasons {
		if w.refusing[sender] == "" {
			w.logger.log.Error("events are refused", "reason", reason)
		}
	}
	if len(reasons) == 0 && len(w.refusing) > 0 {
		w.logger.log.Info("events are taken again")
	}
	w.refusing = reasons

	// What a stream shows may not be synced yet, but what it showed a round ago is.
	if now, err := extentsOf(w.nats); err == nil {
		w.note(w.seen.within(now))
		w.seen = now
	}
}

// findFloods keeps one token from filling the queue for all.
func (w *warden) findFloods(ctx context.Context, reasons map[contract.Sender]string) {
	queued, err := store.InboxOf(w.bus).QueuedBySender(ctx, w.mostQueued)
	if err != nil { // There may be no stream yet, and the next round looks again.
		maps.Copy(reasons, w.refusing)
		delete(reasons, everybody)
	}
	for sender, events := range queued {
		if sender != everybody && events >= w.mostQueued {
			reasons[sender] = fmt.Sprintf("the token %s has %d or more events that wait for the planner, which is the limit", sender, w.mostQueued)
		}
	}
}

// note does nothing after a failed write, since a stream may then show what is not on disk.
func (w *warden) note(written extents) {
	if w.logger.writeFault.Load() == nil && !maps.Equal(written, w.noted) && written.note(w.home) == nil {
		w.noted = written
	}
}
