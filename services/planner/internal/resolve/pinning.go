package resolve

import (
	"cmp"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

// neverFetched is pinned as the failure of a suspended source that has no content.
const neverFetched = "it is suspended"

// pinning is a resolution's part in a promotion. A stage's profile reads the pins of its revision, and what is stored
// only where they have nothing. A survey reads what is stored.
type pinning struct {
	revision api.Key
	pins     *wire.Pins
	// surveys says that the pins stand in only for a source that cannot be fetched now.
	surveys bool
	// credentials are those that the next source is fetched with.
	credentials []api.Key
	live        liveContent
}

// liveContent is what a resolution has read that did not come from pins.
type liveContent struct {
	objects []api.Key
	// sources has one with neither content nor a failure while it is being fetched.
	sources map[api.Digest]wire.PinnedSource
	// pending says that some object or source is still on its way.
	pending bool
}

// newPinning takes a revision that is not stored for one that pins nothing.
func newPinning(stored *catalog.Catalog, revision api.Key, surveys bool) *pinning {
	p := &pinning{revision: revision, pins: &wire.Pins{}, surveys: surveys}
	if entry := stored.Get(revision); entry != nil {
		p.pins = cmp.Or(entry.Pins, p.pins)
	}
	return p
}

// pinningOf is nil for a profile that reads what is stored.
func pinningOf(stored *catalog.Catalog, profile *catalog.Entry) *pinning {
	if profile.Staged == nil || profile.Staged.Revision == 0 {
		return nil
	}
	return newPinning(stored, api.RevisionKey(profile.Staged.Promotion, profile.Staged.Revision), false)
}

// get returns content as the profile is to see it, or nil if it does not exist.
func (r *resolution) get(key api.Key) (object api.Object, err error) {
	if err := r.checkAccess(key); err != nil {
		return nil, err
	}
	p := r.pinning
	if p == nil || !IsContent(key) {
		return r.getLive(key)
	}
	pinned, isPinned := p.pins.Objects[key]
	if !isPinned || p.surveys {
		p.live.objects = append(p.live.objects, key)
		return r.getLive(key)
	}
	switch {
	case pinned.Refusal != "":
		err = refusedByBridge(key, pinned.Refusal)
	case pinned.Object == nil:
	case pinned.Version == ResourceVersion(r.stored, key):
		object = r.stored.Get(key).Object
	default:
		object, err = api.Decode(pinned.Object)
	}
	object = r.screen(object)
	r.use(key, object)
	return object, err
}

// getCredential is never pinned, so that an old password is not what keeps a stage from its content.
func (r *resolution) getCredential(key api.Key) (api.Object, error) {
	if err := r.checkAccess(key); err != nil {
		return nil, err
	}
	if r.pinning != nil {
		r.pinning.credentials = append(r.pinning.credentials, key)
	}
	object, err := r.getLive(key)
	if object != nil && api.IsMasked(object) {
		return nil, masked(key)
	}
	return r.review.credential(object), err
}

// beginEntry forgets the credentials of an entry that has failed before it came to its source.
func (r *resolution) beginEntry() {
	r.secrets.shaped = false
	if r.pinning != nil {
		r.pinning.credentials = nil
	}
}

// pinOf returns the fetch that the profile is to see, or nil if there has been none. What names the source.
func (r *resolution) pinOf(what string, want Want) *wire.Source {
	p := r.pinning
	if p == nil {
		return r.livePin(want)
	}
	id := pinID(want, p.credentials)
	p.credentials = nil
	pinned, isPinned := p.pins.Sources[id]
	if isPinned && !p.surveys {
		return &pinned.Source
	}
	seen := wire.PinnedSource{Source: wire.Source{ID: want.ID(), Owner: want.Owner}, Name: what, Confidential: want.Confidential}
	if want.Confidential {
		seen.Name = "a source at " + redact.Hidden
	}
	switch last := r.livePin(want); {
	case last != nil && last.Blob != "" && (last.Failure == "" || want.Suspended):
		seen.Revision, seen.Blob = last.Revision, last.Blob
	case isPinned && pinned.Failure != neverFetched && (last != nil || want.Suspended):
		seen = pinned // An outage is no new content.
	case want.Suspended:
		seen.Failure = neverFetched
	case last != nil:
		seen.Failure = last.Failure
	}
	if p.live.sources == nil {
		p.live.sources = map[api.Digest]wire.PinnedSource{}
	}
	p.live.sources[id] = seen
	if seen.Blob == "" && seen.Failure == "" {
		p.live.pending = true
		return nil
	}
	return &seen.Source
}

func (r *resolution) livePin(want Want) *wire.Source {
	id := want.ID()
	r.memo.reads = append(r.memo.reads, SourceKey(id))
	// Of the profiles that share a source, one may have had it from a Secret.
	if !r.Label(id).Confidential {
		r.labels[SourceKey(id)] = want.label()
	}
	return KeptSource(r.rollback, id, r.pins.Want(want))
}

// pinID has the names of a source's credentials and keys in place of their text. Two clusters may get different content with theirs.
func pinID(want Want, credentials []api.Key) api.Digest {
	if want.Request != nil {
		request := *want.Request
		request.Access, request.Trust = source.Access{}, nil
		want.Request = &request
	}
	return wire.DigestOf(struct {
		Want        Want      `json:"want"`
		Credentials []api.Key `json:"credentials,omitempty"`
	}{want, credentials})
}

// addTo pins the content as it is stored now, unless it is pinned already or still on its way. Failures of sources are
// pinned only with withFailures.
func (c *liveContent) addTo(pins *wire.Pins, stored *catalog.Catalog, bridged, withFailures bool) {
	for _, key := range c.objects {
		if _, pinned := pins.Objects[key]; pinned {
			continue
		}
		note, noted := stored.Note(key)
		switch entry := stored.Get(key); {
		case entry != nil:
			pins.Objects[key] = wire.PinnedObject{Object: wire.Canonical(entry.Object), Version: entry.Object.GetResourceVersion()}
		case note.Refused:
			pins.Objects[key] = wire.PinnedObject{Refusal: note.Reason}
		case noted || !bridged || !key.Kind.ImportedOnDemand():
			pins.Objects[key] = wire.PinnedObject{}
		}
	}
	for id, seen := range c.sources {
		if seen.Blob != "" || seen.Failure != "" && withFailures {
			pins.Sources[id] = seen
		}
	}
}

// compare says whether the pins have something else for any of the content, and whether they lack any of it.
func (c *liveContent) compare(pins *wire.Pins, stored *catalog.Catalog) (other, lacking bool) {
	for _, key := range c.objects {
		pinned, isPinned := pins.Objects[key]
		note, _ := stored.Note(key)
		other = other || isPinned && (pinned.Version != ResourceVersion(stored, key) || pinned.Refusal != note.Reason)
		lacking = lacking || !isPinned
	}
	for id, seen := range c.sources {
		pinned, isPinned := pins.Sources[id]
		other = other || isPinned && (pinned.Blob != seen.Blob || pinned.Failure != seen.Failure)
		lacking = lacking || !isPinned
	}
	return other, lacking
}

// pinFirstReads has the revision gain what the resolution was the first to read, as for a cluster that has just joined.
// A failed fetch is left unpinned, so that the cluster gets its content with no new run.
func (r *resolution) pinFirstReads() {
	p := r.pinning
	if p == nil || p.surveys || len(p.live.objects)+len(p.live.sources) == 0 {
		return
	}
	if r.firstReads[p.revision] == nil {
		r.firstReads[p.revision] = wire.NewPins()
	}
	p.live.addTo(r.firstReads[p.revision], r.stored, r.bridged, false)
}

// TakeFirstReads returns what each revision is to gain. That must be stored before the next change of any content.
func (r *Resolver) TakeFirstReads() map[api.Key]*wire.Pins {
	if len(r.firstReads) == 0 {
		return nil
	}
	taken := r.firstReads
	r.firstReads = map[api.Key]*wire.Pins{}
	return taken
}
