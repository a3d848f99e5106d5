// Package record keeps what a worker knows of one cluster's units. A record changes only through the entries that this
// package defines. It does no I/O.
package record

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
)

// Record has the last outcome of each unit of one cluster, and the writes that the store has yet to get.
// An outcome is replaced and never edited, so callers may keep one but must not change it.
type Record struct {
	cluster  api.Key
	outcomes progress.Outcomes
	writes   []Write
	// deferred has the units whose last entries wait to be stored along with their next write.
	deferred map[ledger.Key]bool
}

// Write is an outcome for the store.
type Write struct {
	Outcome *wire.Outcome
	// NewState says that the unit's state differs from that of its write before.
	NewState bool
}

// Entry is one fact about a unit.
type Entry interface {
	// apply edits a copy of the unit's outcome, whose Objects it may edit in place.
	apply(o *wire.Outcome, now time.Time)
}

// deferrable marks an entry that a crash may lose, since that only costs a second look at the cluster.
type deferrable interface{ mayBeLost() }

// New takes over the outcomes that the store has of a cluster.
func New(cluster api.Key, outcomes progress.Outcomes) *Record {
	return &Record{cluster: cluster, outcomes: outcomes, deferred: map[ledger.Key]bool{}}
}

// Outcomes is the record itself, for reading.
func (r *Record) Outcomes() progress.Outcomes { return r.outcomes }

// Of returns a unit's outcome. For a unit that has none it returns a blank one, of the given incarnation.
func (r *Record) Of(key ledger.Key, incarnation types.UID) *wire.Outcome {
	if stored := r.outcomes[key.Profile][key.Unit]; stored != nil {
		return stored
	}
	return &wire.Outcome{Cluster: r.cluster, Incarnation: incarnation, Profile: key.Profile, Unit: key.Unit, State: api.StatePending}
}

// Enter applies an entry to a unit's present outcome. It returns the new outcome, or nil if nothing has changed.
func (r *Record) Enter(before *wire.Outcome, entry Entry, now time.Time) *wire.Outcome {
	after := *before
	after.Objects = slices.Clone(before.Objects)
	entry.apply(&after, now.UTC())
	// The comparison of everything is slow, and most entries change one of these.
	mayBeSame := after.State == before.State && after.Applied == before.Applied && slices.EqualFunc(after.Objects, before.Objects, sameHash)
	if mayBeSame && reflect.DeepEqual(before, &after) {
		return nil
	}
	if after.State != before.State || after.Inputs != before.Inputs || !after.NextRetry.Equal(before.NextRetry) || after.Time.IsZero() {
		after.Time = now.UTC()
		after.History = history(before, &after)
	}
	r.outcomes.Record(&after)
	if _, mayWait := entry.(deferrable); mayWait {
		r.deferred[KeyOf(&after)] = true
	} else {
		r.queue(Write{Outcome: &after, NewState: after.State != before.State})
	}
	return &after
}

func sameHash(a, b wire.OwnedObject) bool { return a.Hash == b.Hash }

// Drop ends a unit's record, and returns the outcome that says so.
func (r *Record) Drop(o *wire.Outcome, now time.Time) *wire.Outcome {
	removed := &wire.Outcome{
		Cluster: r.cluster, Incarnation: o.Incarnation, Profile: o.Profile, Unit: o.Unit,
		State: api.StateRemoved, Time: now.UTC(), Cleanup: ended(o.Cleanup, now.UTC()),
	}
	r.outcomes.Record(removed)
	r.queue(Write{Outcome: removed, NewState: true})
	return removed
}

// QueueDeferred queues a write for a unit's deferred entries, if it has any.
func (r *Record) QueueDeferred(key ledger.Key) {
	if r.deferred[key] {
		r.queue(Write{Outcome: r.outcomes[key.Profile][key.Unit]})
	}
}

// QueueAllDeferred is QueueDeferred for every unit.
func (r *Record) QueueAllDeferred() {
	for key := range r.deferred {
		r.QueueDeferred(key)
	}
}

// queue keeps the order of the entries, on which a handover relies. Two writes in a row of one unit become one.
func (r *Record) queue(write Write) {
	key := KeyOf(write.Outcome)
	delete(r.deferred, key)
	if last := len(r.writes) - 1; last >= 0 && KeyOf(r.writes[last].Outcome) == key && r.writes[last].Outcome.State != api.StateRemoved {
		write.NewState = write.NewState || r.writes[last].NewState
		r.writes = r.writes[:last]
	}
	r.writes = append(r.writes, write)
}

// TakeWrites returns the queued writes, in the order in which they must be stored.
func (r *Record) TakeWrites() []Write {
	writes := r.writes
	r.writes = nil
	return writes
}

// Select lists the outcomes that pass a test, ordered by profile and unit.
func (r *Record) Select(test func(*wire.Outcome) bool) (selected []*wire.Outcome) {
	for _, units := range r.outcomes {
		for _, o := range units {
			if test(o) {
				selected = append(selected, o)
			}
		}
	}
	slices.SortFunc(selected, func(a, b *wire.Outcome) int { return cmp.Or(a.Profile.Compare(b.Profile), a.Unit.Compare(b.Unit)) })
	return selected
}

// KeyOf names an outcome's unit.
func KeyOf(o *wire.Outcome) ledger.Key { return ledger.Key{Profile: o.Profile, Unit: o.Unit} }

// longestMessage keeps a status readable, and a fleet's failures small in the store.
const longestMessage = 2000

// Shorten cuts a message to the length that the store keeps.
func Shorten(message string) string { return wording.Shorten(message, longestMessage) }
