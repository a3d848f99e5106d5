package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// recorded is the record and the report. They are stored as one value, so that no kill can part them.
type recorded struct {
	// Segments are a snapshot and the deltas after it.
	Segments [][]byte `json:"segments,omitempty"`
	// Report is nil if the agent has no record.
	Report *wire.Report `json:"report,omitempty"`

	// snapshots counts the times that Segments has begun anew, and trace is as in state.Update.
	snapshots int
	trace     trace.SpanContext
}

func (r *recorded) add(update state.Update) {
	for _, segment := range update.Segments {
		if segment.Slot == wire.SnapshotSlot {
			r.Segments = nil
			r.snapshots++
		}
		r.Segments = append(r.Segments, segment.Body)
	}
	if update.Report != nil {
		r.Report, r.trace = update.Report, update.Trace
	}
}

// entriesFrom decodes the segments from one on.
func (r *recorded) entriesFrom(first int) (entries []agentlink.Entry, err error) {
	for _, body := range r.Segments[first:] {
		segment, err := wire.DecodeSegment(body)
		if err != nil {
			return nil, err
		}
		outcomes, err := segment.Outcomes()
		if err != nil {
			return nil, err
		}
		for i, o := range outcomes {
			entries = append(entries, agentlink.Entry{Outcome: *o, Trace: segment.Entries[i].Trace})
		}
	}
	return entries, nil
}

func (r *recorded) stored() state.Stored {
	stored := state.Stored{Report: r.Report}
	for slot, body := range r.Segments {
		stored.Log.Load(wire.Slot(slot), body)
	}
	return stored
}

// recordOf makes a record of a whole update, with no time later than now: an engine would wait for such a time to come.
func recordOf(whole *agentlink.Update, now time.Time) (recorded, error) {
	whole.Retime(func(t time.Time) time.Time {
		if t.After(now) {
			return now
		}
		return t
	})
	log := wire.RecordLog{Cluster: whole.Report.Cluster}
	for i := range whole.Entries {
		log.Put(&whole.Entries[i].Outcome, "")
	}
	snapshot, err := log.Compact(now)
	return recorded{Segments: [][]byte{snapshot.Body}, Report: whole.Report}, err
}

// record implements state.Store on the agent's store. It is safe for concurrent use.
type record struct {
	store   Store
	persist persister
	// written is called after each write.
	written func()
	woken   chan struct{}

	mu      sync.Mutex
	onDisk  recorded
	edits   []func(*recorded)
	receipt chan struct{}
	// lastReceipt is that of the last edit, or nil.
	lastReceipt <-chan struct{}
}

func loadRecord(ctx context.Context, store Store, cluster api.Key, persist persister, written func()) (*record, error) {
	r := &record{store: store, persist: persist, written: written, woken: make(chan struct{}, 1), receipt: make(chan struct{})}
	stored, err := load[recorded](ctx, store, recordName)
	if err != nil || stored == nil || stored.Report == nil || stored.Report.Cluster != cluster {
		return r, err
	}
	// A record that cannot be read is as none, and the hub's replaces it.
	if entries, err := stored.entriesFrom(0); err == nil {
		r.onDisk, _ = recordOf(&agentlink.Update{Entries: entries, Report: stored.Report}, time.Now())
	}
	return r, nil
}

// Save implements state.Store.
func (r *record) Save(take func() state.Update) <-chan struct{} {
	return r.queue(func(next *recorded) { next.add(take()) })
}

// replace returns once the new record is on disk. No engine may be running.
func (r *record) replace(ctx context.Context, with recorded) error {
	r.queue(func(next *recorded) {
		with.snapshots = next.snapshots + 1
		*next = with
	})
	return r.sync(ctx)
}

func (r *record) queue(edit func(*recorded)) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.edits, r.lastReceipt = append(r.edits, edit), r.receipt
	select {
	case r.woken <- struct{}{}:
	default:
	}
	return r.receipt
}

// sync returns once all that has been queued is on disk.
func (r *record) sync(ctx context.Context) error {
	r.mu.Lock()
	receipt := r.lastReceipt
	r.mu.Unlock()
	return state.Await(ctx, receipt)
}

// current returns what is on disk, which nobody may edit.
func (r *record) current() recorded {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.onDisk
}

// write stores edits until ctx ends. Those that come during a write share the next.
func (r *record) write(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.woken:
		}
		r.mu.Lock()
		next, edits, receipt := r.onDisk, r.edits, r.receipt
		r.edits, r.receipt = nil, make(chan struct{})
		r.mu.Unlock()
		if len(edits) == 0 {
			continue
		}
		next.Segments = slices.Clip(next.Segments)
		for _, edit := range edits {
			edit(&next)
		}
		err := r.persist(ctx, func() error {
			if next.Report == nil {
				return r.store.Delete(ctx, recordName)
			}
			return save(ctx, r.store, recordName, &next)
		})
		if err != nil {
			return
		}
		r.mu.Lock()
		r.onDisk = next
		r.mu.Unlock()
		close(receipt)
		r.written()
	}
}
