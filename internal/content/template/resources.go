package template

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// resourceFunction returns one of the functions over templateResourceRefs, or nil. They edit the run's own copy of the
// objects, so later calls see the edits and other renders do not.
func (r *run) resourceFunction(name string) any {
	switch name {
	case "getResource":
		return r.cleaned
	case "copy":
		return func(id string) string { return r.resourceYAML(r.cleaned(id)) }
	case "getField":
		return func(id, path string) any { return r.fieldOf(r.resource(id), path) }
	case "setField":
		return func(id, path string, value any) string { return r.resourceYAML(withField(r.cleaned(id), path, value)) }
	case "removeField":
		return func(id, path string) string { return r.resourceYAML(withoutField(r.cleaned(id), path)) }
	case "chainSetField":
		return withField
	case "chainRemoveField":
		return withoutField
	}
	return nil
}

func (r *run) resource(id string) map[string]any {
	resources, _ := r.root.(map[string]any)[resourcesVariable].(map[string]map[string]any)
	return resources[id]
}

func (r *run) cleaned(id string) map[string]any { return withoutServerFields(r.resource(id)) }

func withoutServerFields(object map[string]any) map[string]any {
	for _, field := range []string{"managedFields", "resourceVersion", "uid"} {
		unstructured.RemoveNestedField(object, "metadata", field)
	}
	return object
}

func (r *run) resourceYAML(object map[string]any) string {
	if object == nil {
		return ""
	}
	r.mustFit(object)
	return toYAML(object)
}

// mustFit checks a value that reached a function by identifier, which the budget has therefore not seen.
func (r *run) mustFit(value any) {
	if _, err := r.budget.measure(value); err != nil {
		panic(err)
	}
}

// withField sets a field and creates its parents. It returns nil if one of them is not a map.
func withField(object map[string]any, path string, value any) map[string]any {
	if object == nil {
		return nil
	}
	value = deepCopy(value)
	steps := strings.Split(path, ".")
	parent := object
	for _, step := range steps[:len(steps)-1] {
		if _, exists := parent[step]; !exists {
			parent[step] = map[string]any{}
		}
		parent, _ = parent[step].(map[string]any)
		if parent == nil {
			return nil
		}
	}
	parent[steps[len(steps)-1]] = value
	return object
}

func withoutField(object map[string]any, path string) map[string]any {
	unstructured.RemoveNestedField(object, strings.Split(path, ".")...)
	return object
}
