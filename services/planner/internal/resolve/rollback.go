package resolve

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// ResourceVersion is that of a stored object, or "" if there is none.
func ResourceVersion(stored *catalog.Catalog, key api.Key) string {
	if entry := stored.Get(key); entry != nil {
		return entry.Object.GetResourceVersion()
	}
	return ""
}

// KeptObject returns what a profile's rollback puts in the place of a stored object, if it still does.
func KeptObject(stored *catalog.Catalog, rollback *wire.Rollback, key api.Key) (kept wire.KeptObject, inForce bool) {
	if rollback != nil {
		kept, inForce = rollback.Objects[key]
	}
	return kept, inForce && kept.Over == ResourceVersion(stored, key)
}

// KeptSource returns the pin that a profile sees, given the source's last fetch, which may be nil.
func KeptSource(rollback *wire.Rollback, id api.Digest, last *wire.Source) *wire.Source {
	if rollback == nil {
		return last
	}
	kept, has := rollback.Sources[id]
	movedOn := kept.Over != "" && last != nil && last.Blob != "" && last.Blob != kept.Over
	if has && !movedOn {
		return &kept.Source
	}
	return last
}

// Reading is what one profile's results were made from.
type Reading struct {
	Objects []api.Key
	Sources []api.Digest
	// Files has the paths that were read, for each source of which only single files were.
	Files map[api.Digest][]string
}

// Readers gives, for each profile with a result that was made from an object or a SourceKey, all that those results read.
// It leaves out the profiles of promotions, which have no history of their own.
func (r *Resolver) Readers(key api.Key) map[api.Key]Reading {
	reads, results := map[api.Key]map[api.Key]bool{}, map[api.Key][]*memo{}
	for m := range r.readers[key] {
		if m.promoted {
			continue
		}
		results[m.scope.profile] = append(results[m.scope.profile], m)
		if reads[m.scope.profile] == nil {
			reads[m.scope.profile] = map[api.Key]bool{}
		}
		for _, read := range m.reads {
			reads[m.scope.profile][read] = true
		}
	}
	readings := make(map[api.Key]Reading, len(reads))
	for profile, keys := range reads {
		reading := Reading{Files: filesOnly(results[profile])}
		for _, key := range slices.SortedFunc(maps.Keys(keys), api.Key.Compare) {
			if id := api.Digest(key.Name); key == SourceKey(id) {
				reading.Sources = append(reading.Sources, id)
			} else if IsContent(key) {
				reading.Objects = append(reading.Objects, key)
			}
		}
		readings[profile] = reading
	}
	return readings
}

// IsContent reports whether a rollback brings such an object back: anything but a profile, a cluster, the keys of SOPS or a right to read.
func IsContent(key api.Key) bool {
	return !key.Kind.IsProfile() && !key.Kind.IsCluster() && key != anySOPSKey && !isAboutAccess(key)
}

// AddClustersReading adds the clusters whose results were made from an object to a set, as Invalidate would.
func (r *Resolver) AddClustersReading(key api.Key, clusters map[api.Key]bool) {
	for m := range r.readers[key] {
		m.addClusters(clusters)
	}
	for _, m := range r.accessReaders(key) {
		m.addClusters(clusters)
	}
	// The change is not in the catalog yet, so any Secret may be about to hold keys.
	if key.Kind == api.KindSecret {
		r.AddClustersReading(anySOPSKey, clusters)
	}
}

// Untaken returns content that TakeBlobs has yet to return, or nil.
func (r *Resolver) Untaken(digest api.Digest) []byte { return r.blobs[digest] }
