package resolve

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// use lists an object, which is nil if it does not exist, in the revision.
func (r *resolution) use(key api.Key, object api.Object) {
	r.revision.Uses = append(r.revision.Uses, key)
	// The label shows a trigger's copy even when only a rollback or a pin still keeps that copy.
	r.revision.Sealed = r.revision.Sealed || object != nil && object.GetLabels()[api.LabelEventTrigger] != ""
}

// getLive returns nil for an object that does not exist. Either way the result now depends on it.
//
// What a profile of the bridge refers to may exist and not be carried over yet. Taking that for absent would prune what
// an optional reference supplies, so the unit waits until the bridge has brought the object or found it absent.
func (r *resolution) getLive(key api.Key) (object api.Object, err error) {
	defer func() {
		object = r.screen(object)
		r.use(key, object)
	}()
	r.memo.reads = append(r.memo.reads, key)
	entry := r.stored.Get(key)
	carried := r.bridged && key.Kind.ImportedOnDemand()
	// An object that the bridge has brought is needed by any profile that reads it, or the bridge would drop it.
	brought := key.Kind.ImportedOnDemand() && entry != nil && entry.Origin != nil
	if brought || carried && entry == nil {
		r.memo.needs = append(r.memo.needs, key)
	}
	kept, inForce := KeptObject(r.stored, r.rollback, key)
	note, noted := r.stored.Note(key)
	switch {
	case inForce && kept.Object == nil:
		return nil, nil
	case inForce:
		return api.Decode(kept.Object)
	case entry != nil && api.IsMasked(entry.Object) && !r.Decryption.readsMasks():
		return nil, masked(key)
	case entry != nil:
		return entry.Object, nil
	case note.Refused:
		return nil, refusedByBridge(key, note.Reason)
	case carried && !noted:
		if r.pinning != nil {
			r.pinning.live.pending = true
		}
		return nil, &unfetched{api.StatePending, fmt.Sprintf("waits for the bridge to read %s from the management cluster", describe(key))}
	}
	return nil, nil
}

func refusedByBridge(key api.Key, reason string) error {
	return fmt.Errorf("%s of the management cluster is refused: %s", describe(key), reason)
}

// describe names a wrapped object as its user does.
func describe(key api.Key) api.Key {
	if key.Kind == api.KindResource {
		kind, name := wire.ResourceOf(key)
		key.Kind, key.Name = api.Kind(kind.Kind), name
	}
	return key
}

func (r *Resolver) countNeeds(m *memo, sign int) {
	for _, key := range m.needs {
		r.needs[key] += sign
		if r.needs[key] == 0 {
			delete(r.needs, key)
		}
		r.needsChanged = true
	}
}

// Needs lists what the bridge's profiles refer to. If that cannot have changed since the last call, fresh is false.
func (r *Resolver) Needs() (keys []api.Key, fresh bool) {
	fresh = r.needsChanged
	r.needsChanged = false
	if fresh {
		keys = slices.SortedFunc(maps.Keys(r.needs), api.Key.Compare)
	}
	return keys, fresh
}
