package ledger

import (
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Size counts the objects of a record, the release apart.
func Size(objects []wire.OwnedObject) (size int) {
	for _, object := range objects {
		if !object.IsRelease() {
			size++
		}
	}
	return size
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

// Merge puts what a unit now wants into its record, in the order of writing. Its other objects turn stale, unless the
// wanted ones only add to them.
func Merge(recorded, wanted []wire.OwnedObject, adds bool) []wire.OwnedObject {
	at, size := make(map[api.ObjectID]int, len(recorded)), 0
	for i, object := range recorded {
		at[object.ObjectID] = i
		if !object.Stale && !object.IsRelease() {
			size++
		}
	}
	result := make([]wire.OwnedObject, 0, len(wanted))
	for _, object := range wanted {
		if i, had := at[object.ObjectID]; had {
			object.Former, object.Fields, object.Hash, object.Replicas = recorded[i].Former, recorded[i].Fields, recorded[i].Hash, recorded[i].Replicas
			object.Unread = object.Unread && recorded[i].Unread
			if slices.Equal(object.Mounts, recorded[i].Mounts) {
				object.Mounted = recorded[i].Mounted
			}
			delete(at, object.ObjectID)
		}
		result = append(result, object)
	}
	for _, object := range recorded {
		if _, unwanted := at[object.ObjectID]; !unwanted {
			continue
		}
		if !object.Stale && !adds {
			object.Stale, object.UnitSize = true, size
		}
		result = append(result, object)
	}
	return result
}
