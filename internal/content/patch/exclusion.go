package patch

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenderfleet/tender/pkg/api"
)

// Excluded returns the JSON pointers of the exclusions that apply to an object, each once.
func Excluded(o *unstructured.Unstructured, exclusions []api.DriftExclusion) ([]string, error) {
	var pointers []string
	for i, exclusion := range exclusions {
		applies, err := Matches(exclusion.Target, o)
		if err != nil {
			return nil, fmt.Errorf("driftExclusions[%d]: %w", i, err)
		}
		for _, pointer := range exclusion.Paths {
			if !strings.HasPrefix(pointer, "/") {
				return nil, fmt.Errorf("driftExclusions[%d]: %q is not a JSON pointer, such as /spec/replicas", i, pointer)
			}
			if applies && !slices.Contains(pointers, pointer) {
				pointers = append(pointers, pointer)
			}
		}
	}
	return pointers, nil
}

// Keep edits wanted so that it has live's value at each pointer, and no value where live has none. It creates missing
// maps on the way to a field, but does not create a list or a list's item just to hold the field.
func Keep(wanted, live *unstructured.Unstructured, pointers []string) {
	var absent [][]string
	for _, steps := range inOrder(pointers) {
		if _, found := lookUp(live.Object, steps); found {
			copied(wanted.Object, live.Object, steps)
		} else {
			absent = append(absent, steps)
		}
	}
	for _, steps := range slices.Backward(absent) {
		without(wanted.Object, steps)
	}
}

// inOrder splits pointers into their steps, and sorts them so that the items of a list come by rising index.
func inOrder(pointers []string) [][]string {
	var all [][]string
	for _, pointer := range pointers {
		if rest, valid := strings.CutPrefix(pointer, "/"); valid {
			steps := strings.Split(rest, "/")
			for i, step := range steps {
				steps[i] = strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
			}
			all = append(all, steps)
		}
	}
	slices.SortFunc(all, func(a, b []string) int {
		return slices.CompareFunc(a, b, func(x, y string) int { return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y)) })
	})
	return slices.CompactFunc(all, slices.Equal)
}

// indexBelow reads a step as an index of a list of that length.
func indexBelow(length int, step string) (int, bool) {
	i, err := strconv.Atoi(step)
	return i, err == nil && i >= 0 && i < length
}

func lookUp(node any, steps []string) (any, bool) {
	if len(steps) == 0 {
		return node, true
	}
	switch n := node.(type) {
	case map[string]any:
		if child, found := n[steps[0]]; found {
			return lookUp(child, steps[1:])
		}
	case []any:
		if i, found := indexBelow(len(n), steps[0]); found {
			return lookUp(n[i], steps[1:])
		}
	}
	return nil, false
}

// without edits node, and returns it since a list gets shorter.
func without(node any, steps []string) any {
	last := len(steps) == 1
	switch n := node.(type) {
	case map[string]any:
		child, found := n[steps[0]]
		if last {
			delete(n, steps[0])
		} else if found {
			n[steps[0]] = without(child, steps[1:])
		}
	case []any:
		i, found := indexBelow(len(n), steps[0])
		if found && last {
			return slices.Delete(n, i, i+1)
		}
		if found {
			n[i] = without(n[i], steps[1:])
		}
	}
	return node
}

// copied puts what from holds at the steps into node, and returns node. It reports false if there is no place for it.
func copied(node, from any, steps []string) (any, bool) {
	if len(steps) == 0 {
		return runtime.DeepCopyJSONValue(from), true
	}
	source, _ := lookUp(from, steps[:1])
	if _, isMap := from.(map[string]any); isMap && node == nil {
		node = map[string]any{}
	}
	switch n := node.(type) {
	case map[string]any:
		if child, ok := copied(n[steps[0]], source, steps[1:]); ok {
			n[steps[0]] = child
			return n, true
		}
	case []any:
		if len(steps) == 1 && steps[0] == strconv.Itoa(len(n)) {
			n = append(n, nil)
		}
		if i, found := indexBelow(len(n), steps[0]); found {
			if child, ok := copied(n[i], source, steps[1:]); ok {
				n[i] = child
				return n, true
			}
		}
	}
	return nil, false
}
