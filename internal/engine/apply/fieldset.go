package apply

import "maps"

// fieldSet is the tree of a managedFields entry. An empty set is a leaf, and nil is no set.
type fieldSet map[string]fieldSet

func (s fieldSet) hasAnnotation(key string) bool {
	return s["f:metadata"]["f:annotations"]["f:"+key] != nil
}

// hasItself reports whether the set has the place at which it stands, and not only fields below it.
func (s fieldSet) hasItself() bool { return s != nil && (len(s) == 0 || s[itself] != nil) }

// plus is the union of two sets.
func (s fieldSet) plus(other fieldSet) fieldSet {
	if s == nil {
		return other
	}
	if other == nil {
		return s
	}
	union := maps.Clone(s)
	for key, below := range other {
		union[key] = union[key].plus(below)
	}
	if len(union) > 0 && (s.hasItself() || other.hasItself()) {
		union[itself] = fieldSet{}
	}
	return union
}

// minus leaves out the other set's fields, and the maps and items that have no field left then.
func (s fieldSet) minus(other fieldSet) fieldSet {
	if other == nil {
		return s
	}
	var rest fieldSet
	for key, below := range s {
		if left := below.minus(other[key]); left != nil && key != itself {
			rest = rest.plus(fieldSet{key: left})
		}
	}
	return rest
}

// meets reports whether two sets have a leaf in common.
func (s fieldSet) meets(other fieldSet) bool {
	for key, below := range s {
		if key != itself && below.meets(other[key]) {
			return true
		}
	}
	return s != nil && other != nil && len(s)+len(other) == 0
}
