package apply

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/wire"
)

// itself is the key of a fieldSet that stands for the map or list item, and not for a field of it.
const itself = "."

// claims says who manages the fields at and below one place in a live object. A nil set has no claim there.
type claims struct {
	// others has the claims that keep a field which the writer drops.
	own, others fieldSet
	// all has every claim, and so tells the shape: which maps are atomic, and how lists are keyed.
	all fieldSet
}

func (c claims) below(key string) claims { return claims{c.own[key], c.others[key], c.all[key]} }

// atomic reports whether a map is managed as one value, as a Service's selector is.
func (c claims) atomic() bool { return c.all != nil && len(c.all) == 0 }

// merge does what server-side apply would: the result has all that is wanted, and of the live value all that was not
// the writer's alone. It needs no schema, since the claims tell how a list is keyed. In a list the wanted items come
// first. The result shares memory with the arguments.
func merge(wanted, live any, c claims) any {
	switch wanted := wanted.(type) {
	case map[string]any:
		fields, isMap := live.(map[string]any)
		if isMap && !c.atomic() {
			return mergeMap(wanted, fields, c)
		}
	case []any:
		items, _ := live.([]any)
		return mergeList(wanted, items, c)
	}
	return wanted
}

func mergeMap(wanted, live map[string]any, c claims) map[string]any {
	merged := make(map[string]any, len(live))
	for key, value := range wanted {
		merged[key] = merge(value, live[key], c.below("f:"+key))
	}
	for key, value := range live {
		if _, isWanted := wanted[key]; isWanted {
			continue
		}
		if rest, stays := remainder(key, value, c.below("f:"+key)); stays {
			merged[key] = rest
		}
	}
	return merged
}

// remainder is what stays of a live field that is not wanted.
func remainder(key string, live any, c claims) (rest any, stays bool) {
	// A struct goes with its defaults. These maps have none, so an entry that nobody claims is still somebody's.
	hasEntries := key == "labels" || key == "annotations" || key == "data"
	switch {
	case c.own == nil:
		return live, true
	case c.others == nil && (!hasEntries || c.atomic()):
		return nil, false
	case c.atomic():
		return live, true
	}
	switch live := live.(type) {
	case map[string]any:
		fields := mergeMap(nil, live, c)
		return fields, len(fields) > 0
	case []any:
		items := mergeList(nil, live, c)
		return items, len(items) > 0
	}
	return live, true
}

func mergeList(wanted, live []any, c claims) []any {
	keys := listKeys(c.all)
	if len(keys.claimed) == 0 {
		return wanted
	}
	merged := slices.Clone(wanted)
	wantedAt, liveAt := keys.index(wanted), keys.index(live)
	for _, item := range live {
		identity := keys.identify(item)
		at, claimed := wantedAt[identity], c.below(keys.claimed[identity])
		switch {
		case len(at) == 1 && len(liveAt[identity]) == 1:
			merged[at[0]] = merge(wanted[at[0]], item, claimed)
		case len(at) > 0:
			// Items that share a key cannot be told apart, and are written just as wanted.
		case claimed.own == nil, claimed.others.hasItself():
			merged = append(merged, item)
		}
	}
	return merged
}

// itemKeys says how the items of a list are told apart.
type itemKeys struct {
	// fields has the names of the key's fields. The items of a set have none, and are their own keys.
	fields map[string]any
	// claimed has the key in a fieldSet of each item that somebody claims, by the item's identity.
	claimed map[string]string
}

func listKeys(claimed fieldSet) itemKeys {
	keys := itemKeys{fields: map[string]any{}, claimed: map[string]string{}}
	for key := range claimed {
		var identity any
		if (strings.HasPrefix(key, "k:") || strings.HasPrefix(key, "v:")) && json.Unmarshal([]byte(key[2:]), &identity) == nil {
			fields, _ := identity.(map[string]any)
			maps.Copy(keys.fields, fields)
			keys.claimed[string(wire.Canonical(identity))] = key
		}
	}
	return keys
}

func (k itemKeys) identify(item any) string {
	fields, isMap := item.(map[string]any)
	if !isMap {
		return string(wire.Canonical(item))
	}
	identity := map[string]any{}
	for name := range k.fields {
		if value, set := fields[name]; set {
			identity[name] = value
		} else if name == "protocol" {
			identity[name] = "TCP" // The server's default.
		}
	}
	return string(wire.Canonical(identity))
}

// index has the positions of the items, by identity.
func (k itemKeys) index(items []any) map[string][]int {
	at := map[string][]int{}
	for i, item := range items {
		identity := k.identify(item)
		at[identity] = append(at[identity], i)
	}
	return at
}

// wantedOf is the part of a set that a wanted value has.
func wantedOf(set fieldSet, wanted any) (part fieldSet) {
	if len(set) == 0 {
		return set
	}
	add := func(key string, below fieldSet) {
		if below != nil {
			part = part.plus(fieldSet{key: below})
		}
	}
	switch wanted := wanted.(type) {
	case map[string]any:
		for key, value := range wanted {
			add("f:"+key, wantedOf(set["f:"+key], value))
		}
	case []any:
		keys := listKeys(set)
		for _, item := range wanted {
			if key, claimed := keys.claimed[keys.identify(item)]; claimed {
				add(key, wantedOf(set[key], item).plus(fieldSet{}))
			}
		}
	}
	return part
}

// withoutNulls copies a value, but for the keys that are null. Client-side apply takes those for absent.
func withoutNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			if field != nil {
				fields[key] = withoutNulls(field)
			}
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutNulls(item)
		}
		return items
	}
	return value
}
