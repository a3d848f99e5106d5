package catalog

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
)

// Linked lists, in order, the objects whose Memory.Links hold a key.
func (c *Catalog) Linked(key api.Key) []api.Key {
	return slices.SortedFunc(maps.Keys(c.linked[key]), api.Key.Compare)
}

// CountLinked is the length of Linked.
func (c *Catalog) CountLinked(key api.Key) int { return len(c.linked[key]) }

// put stores an entry in the place of any other of its key.
func (c *Catalog) put(key api.Key, entry *Entry) {
	c.remove(key)
	if c.entries[key.Kind] == nil {
		c.entries[key.Kind] = map[api.Key]*Entry{}
	}
	c.entries[key.Kind][key] = entry
	for _, link := range entry.Links {
		if c.linked[link] == nil {
			c.linked[link] = map[api.Key]struct{}{}
		}
		c.linked[link][key] = struct{}{}
	}
}

func (c *Catalog) remove(key api.Key) {
	entry := c.Get(key)
	if entry == nil {
		return
	}
	delete(c.entries[key.Kind], key)
	for _, link := range entry.Links {
		delete(c.linked[link], key)
		if len(c.linked[link]) == 0 {
			delete(c.linked, link)
		}
	}
}
