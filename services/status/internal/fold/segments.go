package fold

import (
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Entry is an entry of a segment, with its common part decoded.
type Entry struct {
	*wire.Entry
	common *wire.Outcome
}

// Entries does the work on a segment that needs no Fleet. It sorts the entries by unit, and keeps each unit's in their order.
func Entries(segment *wire.Segment, now time.Time) ([]Entry, error) {
	entries := make([]Entry, 0, len(segment.Entries))
	for i := range segment.Entries {
		e := &segment.Entries[i]
		common, err := e.CommonPart()
		if err != nil {
			return nil, err
		}
		// A snapshot may have a removal from long ago, since it stays until the cluster's record next changes.
		if segment.Slot != wire.SnapshotSlot || common.State != api.StateRemoved || now.Sub(e.Stamps[0].Time()) <= wire.DeletionLife {
			entries = append(entries, Entry{e, common})
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return compareUnits(a.common, b.common) })
	return entries, nil
}

func compareUnits(a, b *wire.Outcome) int {
	if order := a.Profile.Compare(b.Profile); order != 0 {
		return order
	}
	return a.Unit.Compare(b.Unit)
}

// Outcome takes in a delta of one outcome.
func (f *Fleet) Outcome(outcome *wire.Outcome) {
	entry := wire.NewEntry(outcome)
	common, err := entry.CommonPart()
	if err != nil {
		panic(err) // NewEntry has just encoded it.
	}
	f.Delta(outcome.Cluster, []Entry{{&entry, common}})
}

// Delta takes in some outcomes of a cluster, as Entries gives them. An outcome that the fold has already changes nothing.
func (f *Fleet) Delta(cluster api.Key, entries []Entry) {
	c := f.enqueue(cluster)
	var newest int64
	for _, e := range entries {
		changed, newCleanup := c.outcomes.put(e), c.noteCleanup(e)
		if changed || newCleanup {
			c.touch(e.common)
		}
		newest = max(newest, e.Stamps[0].Nanos)
	}
	c.dropCleanupsBefore(time.Unix(0, newest).Add(-wire.DeletionLife))
}

// Snapshot takes in all the outcomes of a cluster, as Entries gives them. A unit that it lacks has been removed.
func (f *Fleet) Snapshot(cluster api.Key, entries []Entry) {
	c := f.enqueue(cluster)
	lists := func(unit *wire.Outcome) bool {
		_, found := slices.BinarySearchFunc(entries, unit, func(e Entry, unit *wire.Outcome) int { return compareUnits(e.common, unit) })
		return found
	}
	c.outcomes.packed = slices.DeleteFunc(c.outcomes.packed, func(o packedOutcome) bool {
		listed := lists(o.common)
		if !listed {
			c.touch(o.common)
		}
		return !listed
	})
	var unit wire.Outcome
	for i := range c.Cleanups {
		cleanup := &c.Cleanups[i]
		unit.Profile, unit.Unit = cleanup.Profile, cleanup.Unit
		cleanup.outdated = cleanup.outdated || !lists(&unit)
	}
	if c.outcomes.packed == nil {
		c.outcomes.packed = make([]packedOutcome, 0, len(entries))
	}
	f.Delta(cluster, entries)
}

// touch has the next assessment look at a unit whose outcome has changed.
func (c *Cluster) touch(unit *wire.Outcome) {
	if _, planned := c.Position(unit.Profile); planned {
		c.assessor.Record(unit)
	} else {
		c.due.whole, c.due.orphans = true, true
	}
}
