package resolve

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// get returns nil for an object that does not exist. Either way the result now depends on it.
//
// What a profile of the bridge refers to may exist and not be carried over yet. Taking that for absent would prune what
// an optional reference supplies, so it is awaited until the bridge has said.
func (r *resolution) get(key api.Key) (object api.Object, err error) {
	// The label also tells a copy that only a rollback still keeps.
	defer func() {
		r.revision.Sealed = r.revision.Sealed || object != nil && object.GetLabels()[api.LabelEventTrigger] != ""
	}()
	r.revision.Uses = append(r.revision.Uses, key)
	entry := r.stored.Get(key)
	carried := r.bridged && key.Kind.ImportedOnDemand()
	// Any profile keeps an object of the bridge's there, or it would be dropped while it exists.
	if carried && entry == nil || key.Kind.ImportedOnDemand() && entry != nil && entry.Origin != nil {
		r.memo.needs = append(r.memo.needs, key)
	}
	if kept, inForce := KeptObject(r.stored, r.rollback, key); inForce && kept.Object == nil {
		return nil, nil
	} else if inForce {
		return api.Decode(kept.Object)
	}
	switch note, noted := r.stored.Note(key); {
	case entry != nil:
		return entry.Object, nil
	case note.Refused:
		return nil, fmt.Errorf("%s of the management cluster is refused: %s", describe(key), note.Reason)
	case carried && !noted:
		return nil, &unfetched{api.StatePending, fmt.Sprintf("waits for the bridge to read %s from the management cluster", describe(key))}
	}
	return nil, nil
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
		r.needsMoved = true
	}
}

// Needs lists what the bridge's profiles refer to. If that cannot have changed since the last call, fresh is false.
func (r *Resolver) Needs() (keys []api.Key, fresh bool) {
	fresh, r.needsMoved = r.needsMoved, false
	if fresh {
		keys = slices.SortedFunc(maps.Keys(r.needs), api.Key.Compare)
	}
	return keys, fresh
}
