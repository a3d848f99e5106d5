package wire

import (
	"slices"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// StoredSegment is a segment as a message.
type StoredSegment struct {
	Slot Slot
	Body []byte
	// Expires says that the cluster is forgotten, so that the store is to drop the message after DeletionLife.
	Expires bool
}

// RecordLog mirrors the stored record of one cluster, and turns new outcomes into its next segment. That is a delta while
// the deltas together are smaller than the snapshot, so a write costs the same on average however large the record is.
//
// It keeps the segments compressed. It is not safe for concurrent use.
type RecordLog struct {
	Cluster api.Key

	// snapshot may be nil. deltas are those that were stored after it.
	snapshot []byte
	deltas   [][]byte
	// last is the slot of the last segment, and highest the highest that has a message. A delta stays in its slot after a
	// snapshot has replaced it, where it does no harm, since it comes before that snapshot in the stream.
	last, highest Slot
	pending       []pendingOutcome
}

type pendingOutcome struct {
	*Outcome
	trace string
}

func unitOf(o *Outcome) contract.ProfileUnit {
	return contract.ProfileUnit{Profile: o.Profile, UnitID: o.Unit}
}

// Load takes in the next stored segment, in the order of the stream.
func (l *RecordLog) Load(slot Slot, body []byte) {
	l.last, l.highest = slot, max(l.highest, slot)
	if slot == SnapshotSlot {
		l.snapshot, l.deltas = body, nil
	} else {
		l.deltas = append(l.deltas, body)
	}
}

// Put adds an outcome to the next segment. The trace is as in an Entry.
func (l *RecordLog) Put(o *Outcome, trace string) {
	l.pending = append(l.pending, pendingOutcome{o, trace})
}

// Outcomes passes on all the outcomes, stored or not, in order. A unit's last one counts.
func (l *RecordLog) Outcomes(each func(*Outcome)) error {
	entries, err := l.entries()
	if err != nil {
		return err
	}
	for i := range entries {
		o, err := entries[i].Outcome(l.Cluster)
		if err != nil {
			return err
		}
		each(o)
	}
	for _, pending := range l.pending {
		each(pending.Outcome)
	}
	return nil
}

func (l *RecordLog) entries() (entries []Entry, err error) {
	bodies := l.deltas
	if l.snapshot != nil {
		bodies = append([][]byte{l.snapshot}, bodies...)
	}
	for _, body := range bodies {
		segment, err := DecodeSegment(body)
		if err != nil {
			return nil, err
		}
		if entries == nil {
			entries = segment.Entries
		} else {
			entries = append(entries, segment.Entries...)
		}
	}
	return entries, nil
}

// Take returns the segment that stores what has been Put, or nothing if nothing has.
func (l *RecordLog) Take(now time.Time) ([]StoredSegment, error) {
	if len(l.pending) == 0 {
		return nil, nil
	}
	delta := Segment{Cluster: l.Cluster, Slot: l.last + 1, Entries: l.pendingEntries()}
	room := len(l.snapshot)
	for _, earlier := range l.deltas {
		room -= len(earlier)
	}
	if room > 0 {
		if body := delta.Encode(); len(body) < room {
			return []StoredSegment{l.store(delta.Slot, body)}, nil
		}
	}
	snapshot, err := l.snapshotWith(delta.Entries, now)
	if err != nil {
		return nil, err
	}
	return []StoredSegment{snapshot}, nil
}

// Compact returns a snapshot of the whole record, with what has been Put.
func (l *RecordLog) Compact(now time.Time) (StoredSegment, error) {
	return l.snapshotWith(l.pendingEntries(), now)
}

// Forget returns the segments that end a deleted cluster's record. They fill every slot, since an old delta would count
// again once the snapshot had expired.
func (l *RecordLog) Forget() (segments []StoredSegment) {
	for slot := SnapshotSlot; slot <= l.highest; slot++ {
		blank := Segment{Cluster: l.Cluster, Slot: slot}
		segments = append(segments, StoredSegment{Slot: slot, Body: blank.Encode(), Expires: true})
	}
	*l = RecordLog{Cluster: l.Cluster, highest: l.highest}
	return segments
}

func (l *RecordLog) store(slot Slot, body []byte) StoredSegment {
	l.Load(slot, body)
	l.pending = nil
	return StoredSegment{Slot: slot, Body: body}
}

// pendingEntries leaves out an outcome that a later one replaces, unless it alone tells of a cleanup, which needs a notice.
func (l *RecordLog) pendingEntries() []Entry {
	entries := make([]Entry, 0, len(l.pending))
	type latest struct {
		cleanup *Cleanup
		entry   int
	}
	later := make(map[contract.ProfileUnit]latest, len(l.pending))
	for _, pending := range slices.Backward(l.pending) {
		next, replaced := later[unitOf(pending.Outcome)]
		cleanup := pending.Cleanup
		if replaced && (cleanup == nil || cleanup.Time.IsZero() || cleanup == next.cleanup) {
			if entries[next.entry].Trace == "" {
				entries[next.entry].Trace = pending.trace
			}
			continue
		}
		later[unitOf(pending.Outcome)] = latest{cleanup, len(entries)}
		entry := NewEntry(pending.Outcome)
		entry.Trace = pending.trace
		entries = append(entries, entry)
	}
	slices.Reverse(entries)
	return entries
}

// snapshotWith has each unit's last entry. Of a unit that is removed it keeps only a recent cleanup.
func (l *RecordLog) snapshotWith(fresh []Entry, now time.Time) (StoredSegment, error) {
	stored, err := l.entries()
	if err != nil {
		return StoredSegment{}, err
	}
	replaced := make(map[contract.ProfileUnit]bool, len(stored))
	for _, pending := range l.pending {
		replaced[unitOf(pending.Outcome)] = true
	}
	var kept []Entry
	for _, entry := range slices.Backward(stored) {
		common, err := entry.CommonPart()
		if err != nil {
			return StoredSegment{}, err
		}
		spent := common.State == api.StateRemoved && (common.Cleanup == nil || now.Sub(entry.Stamps[0].Time()) > DeletionLife)
		if !replaced[unitOf(common)] && !spent {
			entry.Trace = ""
			kept = append(kept, entry)
		}
		replaced[unitOf(common)] = true
	}
	slices.Reverse(kept)
	snapshot := Segment{Cluster: l.Cluster, Slot: SnapshotSlot, Entries: append(kept, fresh...)}
	return l.store(SnapshotSlot, snapshot.Encode()), nil
}
