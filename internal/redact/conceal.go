// Package redact keeps the values of Secrets out of messages and diffs. It never searches a text for them, since parsers
// and templates change them. It goes by where a text came from, and by what comes out the same with decoys.
package redact

import (
	"reflect"
)

const changed = Hidden + " (changed)"

// Conceal prepares two states of one document for a diff. decoy is the new state as rendered with decoys for the Secrets.
//
// A value of the new state is shown only if decoy has the same value. A key that decoy lacks may itself be secret, so it
// is left out, and one Hidden key says that such a key has changed. With hideOld, a value of the old state is shown only
// if the new state repeats it. The two results differ if and only if the two states do.
func Conceal(before, after, decoy map[string]any, hideOld bool) (old, next map[string]any) {
	old, next = map[string]any{}, map[string]any{}
	var oldUnnamed, nextUnnamed bool
	for key := range before {
		_, stays := after[key]
		_, public := decoy[key]
		switch {
		case stays:
		case public || !hideOld:
			old[key] = Hidden
		default:
			oldUnnamed = true
		}
	}
	for key, value := range after {
		was, had := before[key]
		standIn, public := decoy[key]
		switch {
		case public && had:
			old[key], next[key] = conceal(was, value, standIn, hideOld)
		case public:
			_, next[key] = conceal(value, value, standIn, hideOld)
		case !had:
			nextUnnamed = true
		case !reflect.DeepEqual(was, value):
			oldUnnamed, nextUnnamed = true, true
		}
	}
	if nextUnnamed {
		next[Hidden] = Hidden
	}
	if oldUnnamed {
		old[Hidden] = Hidden
	}
	if oldUnnamed && nextUnnamed {
		next[Hidden] = changed
	}
	return old, next
}

func conceal(before, after, decoy any, hideOld bool) (old, next any) {
	same := reflect.DeepEqual(before, after)
	switch after := after.(type) {
	case map[string]any:
		was, wasMap := before.(map[string]any)
		if standIn, isMap := decoy.(map[string]any); isMap {
			old, next = Conceal(was, after, standIn, hideOld)
			if !wasMap {
				old = Hidden
			}
			return old, next
		}
	case []any:
		was, wasList := before.([]any)
		if standIn, isList := decoy.([]any); isList {
			old, next = concealList(was, after, standIn, hideOld)
			if !wasList {
				old = Hidden
			}
			return old, next
		}
	}
	switch public := reflect.DeepEqual(after, decoy); {
	case public && (same || !hideOld):
		return before, after
	case public && after != Hidden:
		return Hidden, after
	case same:
		return Hidden, Hidden
	}
	return Hidden, changed
}

func concealList(before, after, decoy []any, hideOld bool) (old, next []any) {
	old, next = make([]any, len(before)), make([]any, len(after))
	for i := range old {
		old[i] = Hidden
	}
	for i, item := range after {
		var standIn any
		if i < len(decoy) {
			standIn = decoy[i]
		}
		if i < len(before) {
			old[i], next[i] = conceal(before[i], item, standIn, hideOld)
		} else {
			_, next[i] = conceal(item, item, standIn, hideOld)
		}
	}
	return old, next
}

// Former hides all of a document that its next state does not repeat. It is for one that was made with secret values
// that are no longer at hand.
func Former(before, after map[string]any) map[string]any {
	old := make(map[string]any, len(before))
	for key, was := range before {
		old[key] = former(was, after[key])
	}
	return old
}

func former(before, after any) any {
	switch was := before.(type) {
	case map[string]any:
		next, _ := after.(map[string]any)
		return Former(was, next)
	case []any:
		next, _ := after.([]any)
		old := make([]any, len(was))
		copy(old, next)
		for i := range old {
			old[i] = former(was[i], old[i])
		}
		return old
	}
	if before == after {
		return before
	}
	return Hidden
}
