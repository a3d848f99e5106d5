// Package desired follows what Tender has stored, and what its planner needs.
package desired

import (
	"context"
	"log/slog"
	"maps"
	"sync"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// State is the store at one moment. Nobody changes one.
type State struct {
	Number api.ChangeNumber
	// Planned says that Needs takes account of every change.
	Planned bool
	Entries map[api.Key]*catalog.Entry
	Notes   map[api.Key]wire.Note
	Needs   []api.Key
}

// Origin is nil unless the object is stored and belongs to the bridge.
func (s *State) Origin(key api.Key) *wire.Origin {
	if entry := s.Entries[key]; entry != nil {
		return entry.Origin
	}
	return nil
}

// Foreign reports whether the object belongs to the command line.
func (s *State) Foreign(key api.Key) bool { return s.Entries[key] != nil && s.Origin(key) == nil }

// Author is the trigger that generated an object, or else the object itself.
func (s *State) Author(key api.Key) api.Key {
	if entry := s.Entries[key]; entry != nil && entry.Generated != nil {
		return api.Key{Kind: api.KindEventTrigger, Name: entry.Generated.Trigger}
	}
	return key
}

// Follower is safe for concurrent use.
type Follower struct {
	changed func()

	mu      sync.Mutex
	loaded  bool
	catalog catalog.Catalog
	planned api.ChangeNumber
	state   State
	// shared says that a reader holds the maps of state, so that the next change must copy them.
	shared bool
}

// NewFollower returns one that calls changed whenever its State has moved on.
func NewFollower(changed func()) *Follower {
	return &Follower{changed: changed, state: State{Entries: map[api.Key]*catalog.Entry{}, Notes: map[api.Key]wire.Note{}}}
}

// Follow reads until ctx ends.
func (f *Follower) Follow(ctx context.Context, b *bus.Bus, log *slog.Logger) error {
	return bus.Retry(ctx, log, "read the changes", func() error {
		return b.Follow(ctx, bus.Reader{
			Stream: bus.Desired, Subjects: []string{wire.AllChanges, wire.NeedsSubject, wire.MarkSubject},
			Handle: func(m bus.Message) (err error) {
				f.update(func() { err = f.take(m) })
				return err
			},
			Loaded: func(uint64) { f.update(func() { f.loaded = true }) },
		})
	})
}

// State is nil until all that is stored has been read.
func (f *Follower) State() *State {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.loaded {
		return nil
	}
	state := f.state
	state.Number, state.Planned, f.shared = f.catalog.Number(), f.planned >= f.catalog.Number(), true
	return &state
}

func (f *Follower) update(change func()) {
	defer f.changed()
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *Follower) take(m bus.Message) error {
	switch m.Type() {
	case wire.TypeNeeds:
		return bus.Handle(m, func(needs *wire.Needs) error { f.state.Needs = needs.Keys; return nil })
	case wire.TypeMark:
		return bus.Handle(m, func(mark *wire.Mark) error { f.planned = mark.Change; return nil })
	default:
		return bus.Handle(m, f.fold)
	}
}

func (f *Follower) fold(change *wire.Change) error {
	touched, err := f.catalog.Fold(change)
	if f.shared {
		f.state.Entries, f.state.Notes, f.shared = maps.Clone(f.state.Entries), maps.Clone(f.state.Notes), false
	}
	for _, key := range touched {
		delete(f.state.Entries, key)
		delete(f.state.Notes, key)
		if entry := f.catalog.Get(key); entry != nil {
			f.state.Entries[key] = entry
		} else if note, noted := f.catalog.Note(key); noted {
			f.state.Notes[key] = note
		}
	}
	return err
}
