package ledger

import (
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Size counts the objects of a record, the release apart.
func Size(holdings []wire.OwnedObject) (objects int) {
	for _, h := range holdings {
		if !h.IsRelease() {
			objects++
		}
	}
	return objects
}

// ByID indexes objects.
func ByID(objects []wire.OwnedObject) map[api.ObjectID]wire.OwnedObject {
	index := make(map[api.ObjectID]wire.OwnedObject, len(objects))
	for _, object := range objects {
		index[object.ObjectID] = object
	}
	return index
}

// Add returns the objects, followed by those of more that are not among them.
func Add(objects, more []wire.OwnedObject) []wire.OwnedObject {
	all, listed := slices.Clone(objects), ByID(objects)
	for _, object := range more {
		if _, is := listed[object.ObjectID]; !is {
			listed[object.ObjectID] = object
			all = append(all, object)
		}
	}
	return all
}

// HasStale reports whether any of the objects is yet to be removed.
func HasStale(objects []wire.OwnedObject) bool {
	return slices.ContainsFunc(objects, func(object wire.OwnedObject) bool { return object.Stale })
}

// DateStale gives a change to the stale objects that have none yet.
func DateStale(objects []wire.OwnedObject, change api.ChangeNumber) {
	for i := range objects {
		if objects[i].Stale {
			objects[i].StaleSince = cmp.Or(objects[i].StaleSince, change)
		}
	}
}

// Merge puts what a unit now wants into its record, in the order of writing. Its other holdings turn stale, unless the
// wanted ones only add to them.
func Merge(held, wanted []wire.OwnedObject, adds bool) []wire.OwnedObject {
	at, size := make(map[api.ObjectID]int, len(held)), 0
	for i, h := range held {
		at[h.ObjectID] = i
		if !h.Stale && !h.IsRelease() {
			size++
		}
	}
	result := make([]wire.OwnedObject, 0, len(wanted))
	for _, h := range wanted {
		if i, had := at[h.ObjectID]; had {
			h.Former, h.Fields, h.Hash, h.Replicas = held[i].Former, held[i].Fields, held[i].Hash, held[i].Replicas
			if slices.Equal(h.Mounts, held[i].Mounts) {
				h.Mounted = held[i].Mounted
			}
			delete(at, h.ObjectID)
		}
		result = append(result, h)
	}
	for _, h := range held {
		if _, unwanted := at[h.ObjectID]; !unwanted {
			continue
		}
		if !h.Stale && !adds {
			h.Stale, h.UnitSize = true, size
		}
		result = append(result, h)
	}
	return result
}
