// Package history keeps the versions of profiles, and works out what it takes to go back to one. It does no I/O.
package history

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// Histories holds every profile's history.
type Histories struct {
	stored   *catalog.Catalog
	resolver *resolve.Resolver
	// pin gives the last fetch of a source, or nil.
	pin       func(api.Digest) *wire.Source
	byProfile map[api.Key]*wire.History

	changed map[api.Key]*wire.History
	blobs   map[api.Digest][]byte
}

// New takes up the stored histories.
func New(stored *catalog.Catalog, resolver *resolve.Resolver, pin func(api.Digest) *wire.Source, histories map[api.Key]*wire.History) *Histories {
	return &Histories{stored: stored, resolver: resolver, pin: pin, byProfile: histories, changed: map[api.Key]*wire.History{}, blobs: map[api.Digest][]byte{}}
}

// Parts of a version's cause. They also tell how much the version before has recorded.
const (
	causeSpec    = "spec changed"
	causeEdited  = " changed"
	causeFetched = "fetched "
)

// step is the end of one version and the beginning of the next.
type step struct {
	next   wire.Version
	former wire.Former
	// edited lists the content that has changed.
	edited []api.Key
}

type steps map[api.Key]*step

func (s steps) of(profile api.Key) *step {
	if s[profile] == nil {
		s[profile] = &step{former: wire.Former{Objects: map[api.Key]api.Digest{}, Sources: map[api.Digest]wire.Source{}, Labels: map[api.Digest]wire.SourceLabel{}}}
	}
	return s[profile]
}

// Change records the versions that a change makes. It must come before the catalog and the resolver take the change in,
// and before the pins that come with it are in force.
func (all *Histories) Change(c *wire.Change, put []*catalog.Entry, pins ...*wire.Source) {
	due := steps{}
	for _, key := range c.Delete {
		all.object(due, key, nil)
	}
	for _, entry := range put {
		all.object(due, api.KeyOf(entry.Object), entry)
	}
	for _, pin := range pins {
		for profile, reading := range all.readersOfNew(pin) {
			s := due.of(profile)
			if !slices.Contains(s.edited, pin.Owner) {
				s.edited = append(s.edited, pin.Owner)
			}
			all.keep(profile, s, nil, reading)
		}
	}
	for profile, s := range due {
		s.next.Commit = c.Commit
		s.next.Change, s.next.Author, s.next.Source, s.next.Time = c.Number, c.Author, c.Source, c.Time
		all.append(profile, s)
	}
}

func (all *Histories) object(due steps, key api.Key, next *catalog.Entry) {
	old := all.stored.Get(key)
	if key.Kind.IsProfile() {
		if cause := causeOf(old, next); cause != "" {
			s := due.of(key)
			s.next.Cause = cause
			if next != nil {
				s.next.Object = all.blob(wire.Canonical(next.Object))
			}
			s.next.Tenant = api.TenantOf(cmp.Or(next, old).Object)
			reading := all.resolver.Readers(key)[key]
			all.keep(key, s, reading.Objects, reading)
		}
		return
	}
	if !resolve.IsContent(key) || !all.resolver.InUse(key) {
		return
	}
	for profile, reading := range all.resolver.Readers(key) {
		_, kept := resolve.KeptObject(all.stored, all.rollbackOf(profile), key)
		if kept || old == nil || next == nil || !sameContent(old.Object, next.Object) {
			s := due.of(profile)
			s.edited = append(s.edited, key)
			all.keep(profile, s, []api.Key{key}, reading)
		}
	}
}

// causeOf is empty if nothing has changed that a rollback would bring back.
func causeOf(old, next *catalog.Entry) string {
	switch {
	case old == nil && next == nil:
		return ""
	case cmp.Or(next, old).Staged != nil:
		return "" // The promotion has the history.
	case cmp.Or(next, old).Roles != nil:
		return "" // Only its RoleRequest can bring it back.
	case old != nil && old.Staged != nil:
		return "left by ClusterPromotion " + old.Staged.Promotion
	case next == nil:
		return "deleted"
	case next.Rollback != nil && (old == nil || !bytes.Equal(wire.Canonical(old.Rollback), wire.Canonical(next.Rollback))):
		return fmt.Sprint("rolled back to ", next.Rollback.To)
	case old == nil:
		return "created"
	case api.TenantOf(old.Object) != api.TenantOf(next.Object):
		return "given another owner"
	case !bytes.Equal(wire.Canonical(old.Object.(*api.Profile).Spec), wire.Canonical(next.Object.(*api.Profile).Spec)):
		return causeSpec
	case old.Rollback != nil && next.Rollback == nil:
		return "applied again"
	}
	return ""
}

func sameContent(a, b api.Object) bool {
	marks := func(o api.Object) [3]bool {
		_, template := o.GetAnnotations()[api.AnnotationTemplate]
		_, lua := o.GetAnnotations()[api.AnnotationLua]
		return [...]bool{template, lua, o.GetAnnotations()[api.AnnotationSubresources] != ""}
	}
	return a.GetGeneration() == b.GetGeneration() && marks(a) == marks(b)
}

// Fetch records the versions that new content of a source makes. It must come before the pin is replaced.
func (all *Histories) Fetch(pin *wire.Source) {
	for profile, reading := range all.readersOfNew(pin) {
		s := steps{}.of(profile)
		s.next.Time, s.next.Cause = pin.Time, causeFetched+pin.Revision
		if all.resolver.Label(pin.ID).Confidential {
			s.next.Cause = causeFetched + redact.Hidden
		} else if pin.Owner != (api.Key{}) {
			s.next.Cause += " of " + pin.Owner.String()
		}
		all.keepProfile(profile, s)
		all.keep(profile, s, nil, reading)
		all.append(profile, s)
	}
}

// readersOfNew gives the profiles that see other content with a pin than they have had from its source.
func (all *Histories) readersOfNew(pin *wire.Source) map[api.Key]resolve.Reading {
	readers := all.resolver.Readers(resolve.SourceKey(pin.ID))
	maps.DeleteFunc(readers, func(profile api.Key, reading resolve.Reading) bool {
		rollback := all.rollbackOf(profile)
		seen, next := resolve.KeptSource(rollback, pin.ID, all.pin(pin.ID)), resolve.KeptSource(rollback, pin.ID, pin)
		if seen == nil || seen.Blob == "" || seen.Blob == next.Blob || next.Revision == "" {
			return true
		}
		paths := reading.Files[pin.ID]
		return paths != nil && all.resolver.SameFiles(rollback, pin.ID, seen.Blob, next.Blob, paths)
	})
	return readers
}

func (all *Histories) rollbackOf(profile api.Key) *wire.Rollback {
	if entry := all.stored.Get(profile); entry != nil {
		return entry.Rollback
	}
	return nil
}

// keep records some objects, and all the sources that a profile reads, as it sees them now.
func (all *Histories) keep(profile api.Key, s *step, objects []api.Key, reading resolve.Reading) {
	rollback := all.rollbackOf(profile)
	for _, key := range objects {
		s.former.Objects[key] = ""
		if seen := all.seen(rollback, key); seen != nil {
			s.former.Objects[key] = all.blob(seen)
		}
	}
	for _, id := range reading.Sources {
		s.former.Labels[id] = all.resolver.Label(id)
		pin := resolve.KeptSource(rollback, id, all.pin(id))
		if pin == nil || pin.Blob == "" {
			continue
		}
		seen := wire.Source{ID: id, Owner: pin.Owner, Revision: pin.Revision, Blob: pin.Blob}
		if reading.Files[id] != nil {
			if mixed := all.resolver.MixedTree(rollback, id, pin.Blob); mixed != nil {
				seen.Revision, seen.Blob = pin.Revision+", with files that were rolled back", all.blob(mixed)
			}
		}
		s.former.Sources[id] = seen
	}
}

// seen is an object as a profile sees it under its rollback, which may be nil.
func (all *Histories) seen(rollback *wire.Rollback, key api.Key) []byte {
	if kept, inForce := resolve.KeptObject(all.stored, rollback, key); inForce {
		return kept.Object
	}
	if entry := all.stored.Get(key); entry != nil {
		return wire.Canonical(entry.Object)
	}
	return nil
}

// keepProfile gives the next version the profile as it is stored.
func (all *Histories) keepProfile(profile api.Key, s *step) {
	stored := all.stored.Get(profile).Object
	s.next.Object, s.next.Tenant = all.blob(wire.Canonical(stored)), api.TenantOf(stored)
}

func (all *Histories) append(profile api.Key, s *step) {
	if s.next.Cause == "" {
		all.keepProfile(profile, s)
		s.next.Cause = slices.MinFunc(s.edited, api.Key.Compare).String()
		if len(s.edited) > 1 {
			s.next.Cause += fmt.Sprintf(" and %d more", len(s.edited)-1)
		}
		s.next.Cause += causeEdited
	}
	var versions []wire.Version
	s.next.Number = 1
	if all.byProfile[profile] != nil {
		versions = all.byProfile[profile].Versions
		versions = slices.Clone(versions[max(0, len(versions)-wire.MostVersions+1):])
		last := &versions[len(versions)-1]
		s.next.Number = last.Number + 1
		if len(s.former.Objects)+len(s.former.Labels) > 0 {
			last.Former = all.blob(wire.Canonical(s.former))
		}
	}
	all.byProfile[profile] = &wire.History{Profile: profile, Versions: append(versions, s.next)}
	all.changed[profile] = all.byProfile[profile]
	h, last := all.byProfile[profile], all.stored.Get(profile)
	if Deleted(h) {
		h.Bridged = last.Origin != nil
		if last.Synced != nil {
			h.FleetSync = last.Synced.By
		}
		if last.Generated != nil {
			h.Trigger = last.Generated.Trigger
		}
	}
}

func (all *Histories) blob(data []byte) api.Digest {
	digest := wire.Sum(data)
	all.blobs[digest] = data
	return digest
}

// Take returns the histories that have changed since the last call, and the content that must be stored before them.
func (all *Histories) Take() (histories []*wire.History, blobs map[api.Digest][]byte) {
	histories, blobs = slices.Collect(maps.Values(all.changed)), all.blobs
	clear(all.changed)
	all.blobs = map[api.Digest][]byte{}
	return histories, blobs
}

// All yields every version of every profile.
func (all *Histories) All() iter.Seq[wire.Version] {
	return func(yield func(wire.Version) bool) {
		for _, h := range all.byProfile {
			for _, version := range h.Versions {
				if !yield(version) {
					return
				}
			}
		}
	}
}

// Deleted reports whether a history ends with its profile's deletion.
func Deleted(h *wire.History) bool { return h.Versions[len(h.Versions)-1].Object == "" }

// Forget drops the histories of the profiles that were deleted before a time.
func (all *Histories) Forget(before time.Time) {
	maps.DeleteFunc(all.byProfile, func(_ api.Key, h *wire.History) bool {
		return Deleted(h) && h.Versions[len(h.Versions)-1].Time.Before(before)
	})
}
