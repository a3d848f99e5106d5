package inbound

import (
	"context"
	"log/slog"
	"maps"
	"sync"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// Stored is Tender's store at one moment. It is read-only.
type Stored struct {
	Number api.ChangeNumber
	// Planned says that the planner has seen every change, so that Needs is current.
	Planned bool
	Entries map[api.Key]*catalog.Entry
	Notes   map[api.Key]wire.Note
	// Needs are the objects that profiles and triggers refer to, and that the planner asks the bridge for.
	Needs []api.Key
}

// Origin is nil unless the object is stored and belongs to the bridge.
func (s *Stored) Origin(key api.Key) *wire.Origin {
	if entry := s.Entries[key]; entry != nil {
		return entry.Origin
	}
	return nil
}

// Foreign reports whether the object belongs to the command line.
func (s *Stored) Foreign(key api.Key) bool { return s.Entries[key] != nil && s.Origin(key) == nil }

// Owner is the trigger, promotion or RoleRequest that generated an object, or else the object itself.
func (s *Stored) Owner(key api.Key) api.Key {
	entry := s.Entries[key]
	switch {
	case entry == nil:
	case entry.Staged != nil:
		return api.Key{Kind: api.KindClusterPromotion, Name: entry.Staged.Promotion}
	case entry.Roles != nil:
		return api.Key{Kind: api.KindRoleRequest, Name: entry.Roles.Request}
	case entry.Generated != nil:
		return api.Key{Kind: api.KindEventTrigger, Name: entry.Generated.Trigger}
	}
	return key
}

// Paused reports whether the object is stored with the pause annotation.
func (s *Stored) Paused(key api.Key) bool {
	entry := s.Entries[key]
	return entry != nil && management.Annotated(entry.Object, api.AnnotationPaused)
}

// Follower keeps a copy of the store up to date. It is safe for concurrent use.
type Follower struct {
	changed func()

	mu      sync.Mutex
	loaded  bool
	catalog catalog.Catalog
	planned api.ChangeNumber
	state   Stored
	// shared says that a reader holds the maps of state, so that the next change must copy them.
	shared bool
}

// NewFollower returns a Follower that calls changed after each update.
func NewFollower(changed func()) *Follower {
	return &Follower{changed: changed, state: Stored{Entries: map[api.Key]*catalog.Entry{}, Notes: map[api.Key]wire.Note{}}}
}

// Follow reads until ctx ends.
func (f *Follower) Follow(ctx context.Context, b *bus.Bus, log *slog.Logger) error {
	return clock.Retry(ctx, log, "read the changes", func() error {
		return b.Follow(ctx, bus.Reader{
			Stream: bus.Desired, Subjects: []string{wire.AllChanges, wire.NeedsSubject, wire.MarkSubject},
			Handle: func(m bus.Message) (err error) {
				f.update(func() { err = f.handle(m) })
				return err
			},
			Loaded: func(uint64) { f.update(func() { f.loaded = true }) },
		})
	})
}

// Stored is nil until all that is stored has been read.
func (f *Follower) Stored() *Stored {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.loaded {
		return nil
	}
	state := f.state
	state.Number = f.catalog.Number()
	state.Planned = f.planned >= state.Number
	f.shared = true
	return &state
}

func (f *Follower) update(change func()) {
	defer f.changed()
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *Follower) handle(m bus.Message) error {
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
		f.state.Entries, f.state.Notes = maps.Clone(f.state.Entries), maps.Clone(f.state.Notes)
		f.shared = false
	}
	for _, key := range touched {
		delete(f.state.Entries, key)
		delete(f.state.Notes, key)
		if entry := f.catalog.Get(key); entry != nil {
			f.state.Entries[key] = entry
		}
		if note, noted := f.catalog.Note(key); noted {
			f.state.Notes[key] = note
		}
	}
	return err
}
