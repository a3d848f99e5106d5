package catalog

import (
	"maps"

	"github.com/tenderfleet/tender/pkg/api"
)

// Clone returns a catalog that goes its own way. The two share their entries.
func (c *Catalog) Clone() *Catalog {
	if c.entries == nil {
		return &Catalog{number: c.number}
	}
	return &Catalog{number: c.number, entries: cloneEach[api.Kind](c.entries), notes: maps.Clone(c.notes), linked: cloneEach[api.Key](c.linked)}
}

func cloneEach[K comparable, V any](outer map[K]map[api.Key]V) map[K]map[api.Key]V {
	clone := make(map[K]map[api.Key]V, len(outer))
	for key, inner := range outer {
		clone[key] = maps.Clone(inner)
	}
	return clone
}
