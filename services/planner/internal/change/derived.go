package change

import (
	"maps"
	"slices"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Derivation brings the objects that it makes in line with a draft, by editing the draft.
type Derivation func(*Draft)

// ForeignEvent is an event of another system's type. It changes nothing itself, and is an input of the derivations.
type ForeignEvent struct {
	*event.Event
	// NATSSubject is the NATS subject that it was sent to.
	NATSSubject string
	// Overdue, if set, reports that the derivations have had their time for the event.
	Overdue func() bool
}

// Receive makes the draft that of a foreign event. A refusal then concerns only its own object.
func (d *Draft) Receive(e ForeignEvent) {
	d.foreign = &e
	d.partial = true
}

// Foreign returns the event that was received, or nil.
func (d *Draft) Foreign() *ForeignEvent { return d.foreign }

// Time is that of the change.
func (d *Draft) Time() time.Time { return d.change.Time }

// Stored is the catalog before the change.
func (d *Draft) Stored() *catalog.Catalog { return d.stored }

// Touched lists the objects that the draft stores, notes or deletes so far.
func (d *Draft) Touched() []api.Key {
	keys := slices.AppendSeq(slices.Clone(d.change.Delete), maps.Keys(d.put))
	for _, note := range d.change.Notes {
		keys = append(keys, note.Key)
	}
	return keys
}

// Current returns an object as the change would leave it, or nil.
func (d *Draft) Current(key api.Key) *catalog.Entry {
	if entry := d.put[key]; entry != nil || d.deleted[key] {
		return entry
	}
	if slices.ContainsFunc(d.change.Notes, func(note wire.Note) bool { return note.Key == key }) {
		return nil
	}
	return d.stored.Get(key)
}

// CurrentNote returns what the bridge has said of an object that is not stored, as the change would leave it.
func (d *Draft) CurrentNote(key api.Key) (note wire.Note, noted bool) {
	if at := slices.IndexFunc(d.change.Notes, func(note wire.Note) bool { return note.Key == key }); at >= 0 {
		return d.change.Notes[at], true
	}
	note, noted = d.stored.Note(key)
	return note, noted && !d.deleted[key]
}

// Remove deletes a stored object or note with no check, and reports whether there was anything left to delete.
func (d *Draft) Remove(key api.Key) bool {
	if _, noted := d.stored.Note(key); d.deleted[key] || !noted && d.stored.Get(key) == nil {
		return false
	}
	d.deleted[key] = true
	d.change.Delete = append(d.change.Delete, key)
	return true
}

// FromReports reports whether the draft is the one that takes in the workers' reports.
func (d *Draft) FromReports() bool { return d.fromReports }

// Replace is Put for an entry whose key the draft may have put already.
func (d *Draft) Replace(entry *catalog.Entry) contract.Effect {
	d.withdraw(api.KeyOf(entry.Object))
	return d.Put(entry)
}

// WithdrawLeftover deletes an object that a trigger has taken over from Sveltos. A note tells the bridge not to bring it again.
func (d *Draft) WithdrawLeftover(key api.Key) {
	d.withdraw(key)
	d.Remove(key)
	d.change.Notes = append(d.change.Notes, wire.Note{Key: key, Withdrawn: true})
}
