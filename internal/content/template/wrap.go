package template

import (
	"reflect"
)

// wrap returns a function of fn's type that keeps to the budget. name is fn's name in sprig or text/template, which says
// how it grows. When the budget is broken the function panics with a limitError, which text/template recovers.
func (b *budget) wrap(name string, fn any) any {
	target := reflect.ValueOf(fn)
	return reflect.MakeFunc(target.Type(), func(args []reflect.Value) []reflect.Value {
		if err := b.admit(name, args); err != nil {
			panic(err)
		}
		call := target.Call
		if target.Type().IsVariadic() {
			call = target.CallSlice
		}
		results := call(args)
		if err := b.charge(name, results[0]); err != nil {
			panic(err)
		}
		return results
	}).Interface()
}

func (b *budget) admit(name string, args []reflect.Value) error {
	if err := b.checkTime(); err != nil {
		return err
	}
	if traversalOf(name) == passes || traversalOf(name) == collects {
		return nil
	}
	for _, arg := range args {
		if _, err := b.measure(arg.Interface()); err != nil {
			return err
		}
	}
	if comparisons(name, args) > maxComparisons {
		return limitError("its arguments are too large to finish in time")
	}
	return b.checkSize(b.predict(name, args))
}

func (b *budget) charge(name string, result reflect.Value) error {
	switch traversalOf(name) {
	case passes:
		return b.spend(3 * slotSize)
	case builds:
		size, err := b.measure(result.Interface())
		if err != nil {
			return err
		}
		return b.spend(size)
	default:
		return b.spend(ownSize(result))
	}
}

// traversal says how far a function goes into values.
type traversal int

const (
	// reads may walk its arguments, and makes a string or one level of a list or map.
	reads traversal = iota
	// passes neither walks nor copies, so that a loop over a large map stays linear.
	passes
	// collects copies one level without looking into the elements.
	collects
	// builds makes every level of its result.
	builds
)

func traversalOf(name string) traversal {
	switch name {
	case "get", "set", "unset", "hasKey", "dig", "default", "empty", "coalesce", "ternary", "first", "last", "getResource":
		return passes
	case "list", "tuple", "append", "push", "prepend", "mustAppend", "mustPush", "mustPrepend":
		return collects
	case "deepCopy", "mustDeepCopy", "fromJson", "mustFromJson", "fromJsonArray", "fromYaml", "fromYamlArray", "fromToml",
		"getField", "chainSetField", "toStrings", "sortAlpha", "chunk", "mustChunk", "merge", "mustMerge", "mergeOverwrite", "mustMergeOverwrite":
		return builds
	}
	return reads
}
