// Package catalog folds changes into the objects that they leave stored.
package catalog

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Entry is a stored object. It is read-only: a change brings a new entry.
type Entry struct {
	Object api.Object
	wire.Memory
}

// Record is the entry as a change holds it.
func (e *Entry) Record() wire.Record {
	return wire.Record{Object: wire.Canonical(e.Object), Memory: e.Memory}
}

// Catalog is the desired state after some change. The zero value is empty. It is not safe for concurrent use.
//
// A stored ClusterSummary holds nothing but the annotations that a user put on that summary.
type Catalog struct {
	number  api.ChangeNumber
	entries map[api.Kind]map[api.Key]*Entry
	notes   map[api.Key]wire.Note
	// linked has the objects by each of their Links, and synced by the FleetSync that they belong to.
	linked, synced index
	// reached has the clusters by the Secret of their kubeconfig.
	reached index
}

type index map[api.Key]map[api.Key]struct{}

func (x index) add(by, key api.Key) {
	if x[by] == nil {
		x[by] = map[api.Key]struct{}{}
	}
	x[by][key] = struct{}{}
}

func (x index) remove(by, key api.Key) {
	delete(x[by], key)
	if len(x[by]) == 0 {
		delete(x, by)
	}
}

// Number is that of the last change folded in.
func (c *Catalog) Number() api.ChangeNumber { return c.number }

// Fold takes in a change and returns the keys that it touched. A change that was seen before touches none.
func (c *Catalog) Fold(change *wire.Change) ([]api.Key, error) {
	if change.Number <= c.number {
		return nil, nil
	}
	put, err := Entries(change)
	if err != nil {
		return nil, err
	}
	return c.FoldEntries(change, put), nil
}

// ErrUnreadable says that a change holds an object that cannot be decoded.
var ErrUnreadable = errors.New("cannot be read")

// Entries reads the objects that a change stores.
func Entries(change *wire.Change) ([]*Entry, error) {
	put := make([]*Entry, len(change.Put))
	for i, record := range change.Put {
		object, err := api.Decode(record.Object)
		if err != nil {
			return nil, fmt.Errorf("change %d %w: %w", change.Number, ErrUnreadable, err)
		}
		put[i] = &Entry{Object: object, Memory: record.Memory}
	}
	return put, nil
}

// FoldEntries is Fold for the next change, whose Entries are at hand.
func (c *Catalog) FoldEntries(change *wire.Change, put []*Entry) []api.Key {
	touched := slices.Clone(change.Delete)
	if change.Snapshot {
		touched = slices.AppendSeq(c.Keys(), maps.Keys(c.notes))
	}
	for _, key := range touched {
		c.remove(key)
		delete(c.notes, key)
	}
	if c.entries == nil {
		c.entries, c.notes = map[api.Kind]map[api.Key]*Entry{}, map[api.Key]wire.Note{}
		c.linked, c.synced, c.reached = index{}, index{}, index{}
	}
	for _, note := range change.Notes {
		c.remove(note.Key)
		c.notes[note.Key] = note
		touched = append(touched, note.Key)
	}
	for _, entry := range put {
		key := api.KeyOf(entry.Object)
		c.put(key, entry)
		delete(c.notes, key)
		touched = append(touched, key)
	}
	c.number = change.Number
	slices.SortFunc(touched, api.Key.Compare)
	return slices.Compact(touched)
}

// Get returns nil for an object that is not stored.
func (c *Catalog) Get(key api.Key) *Entry { return c.entries[key.Kind][key] }

// Count is the number of stored objects of a kind.
func (c *Catalog) Count(kind api.Kind) int { return len(c.entries[kind]) }

// Note returns what the bridge has said of an object that is not stored.
func (c *Catalog) Note(key api.Key) (note wire.Note, noted bool) {
	note, noted = c.notes[key]
	return note, noted
}

// Notes lists all the notes, in order.
func (c *Catalog) Notes() []wire.Note {
	return slices.SortedFunc(maps.Values(c.notes), func(a, b wire.Note) int { return a.Key.Compare(b.Key) })
}

// Clusters yields the clusters of both kinds, in no order.
func (c *Catalog) Clusters() iter.Seq2[api.Key, *Entry] {
	return c.All(api.KindCluster, api.KindCAPICluster)
}

// All yields the entries of the given kinds, in no order.
func (c *Catalog) All(kinds ...api.Kind) iter.Seq2[api.Key, *Entry] {
	return func(yield func(api.Key, *Entry) bool) {
		for _, kind := range kinds {
			for key, entry := range c.entries[kind] {
				if !yield(key, entry) {
					return
				}
			}
		}
	}
}

// Keys lists every stored object, in order.
func (c *Catalog) Keys() []api.Key {
	var keys []api.Key
	for _, entries := range c.entries {
		keys = slices.AppendSeq(keys, maps.Keys(entries))
	}
	slices.SortFunc(keys, api.Key.Compare)
	return keys
}

// Lookup returns the stored object as its own type, such as *api.Profile, or nil.
func Lookup[T api.Object](c *Catalog, key api.Key) (object T) {
	if entry := c.Get(key); entry != nil {
		object, _ = entry.Object.(T)
	}
	return object
}

// Clone returns a copy that can fold other changes. The two share their read-only entries.
func (c *Catalog) Clone() *Catalog {
	if c.entries == nil {
		return &Catalog{number: c.number}
	}
	return &Catalog{
		number: c.number, entries: cloneEach[api.Kind](c.entries), notes: maps.Clone(c.notes),
		linked: cloneEach[api.Key](c.linked), synced: cloneEach[api.Key](c.synced), reached: cloneEach[api.Key](c.reached),
	}
}

func cloneEach[K comparable, V any](outer map[K]map[api.Key]V) map[K]map[api.Key]V {
	clone := make(map[K]map[api.Key]V, len(outer))
	for key, inner := range outer {
		clone[key] = maps.Clone(inner)
	}
	return clone
}

// Linked lists, in order, the objects whose Memory.Links hold a key.
func (c *Catalog) Linked(key api.Key) []api.Key {
	return slices.SortedFunc(maps.Keys(c.linked[key]), api.Key.Compare)
}

// CountLinked is the length of Linked.
func (c *Catalog) CountLinked(key api.Key) int { return len(c.linked[key]) }

// Synced yields the objects that belong to a FleetSync, in no order.
func (c *Catalog) Synced(sync api.Key) iter.Seq[api.Key] { return maps.Keys(c.synced[sync]) }

// CountSynced is the length of Synced.
func (c *Catalog) CountSynced(sync api.Key) int { return len(c.synced[sync]) }

// IsKubeconfig reports whether a cluster names a Secret, stored or not, for its kubeconfig.
func (c *Catalog) IsKubeconfig(secret api.Key) bool { return len(c.reached[secret]) > 0 }

// put stores an entry in the place of any other of its key.
func (c *Catalog) put(key api.Key, entry *Entry) {
	c.remove(key)
	if c.entries[key.Kind] == nil {
		c.entries[key.Kind] = map[api.Key]*Entry{}
	}
	c.entries[key.Kind][key] = entry
	for _, link := range entry.Links {
		c.linked.add(link, key)
	}
	if entry.Synced != nil {
		c.synced.add(entry.Synced.By, key)
	}
	if cluster, ok := entry.Object.(*api.Cluster); ok {
		c.reached.add(cluster.KubeconfigSecret(), key)
	}
}

func (c *Catalog) remove(key api.Key) {
	entry := c.Get(key)
	if entry == nil {
		return
	}
	delete(c.entries[key.Kind], key)
	for _, link := range entry.Links {
		c.linked.remove(link, key)
	}
	if entry.Synced != nil {
		c.synced.remove(entry.Synced.By, key)
	}
	if cluster, ok := entry.Object.(*api.Cluster); ok {
		c.reached.remove(cluster.KubeconfigSecret(), key)
	}
}
