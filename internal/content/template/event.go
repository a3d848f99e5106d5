package template

import (
	"fmt"
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/content/template/seal"
)

// EventScope is what the templates of a trigger see.
type EventScope struct{ root map[string]any }

// NewEventScope offers a source cluster, unless it is nil, and no event.
func NewEventScope(cluster map[string]any) EventScope {
	s := EventScope{root: map[string]any{}}
	if cluster != nil {
		s.root["Cluster"] = fullContext(Scope{Cluster: cluster}).root.(map[string]any)["Cluster"]
	}
	return s
}

// WithEvent adds .CloudEvent, from decoded JSON.
func (s EventScope) WithEvent(event map[string]any) EventScope { return s.with("CloudEvent", event) }

// WithEvents adds .CloudEvents.
func (s EventScope) WithEvents(events []map[string]any) EventScope {
	return s.with("CloudEvents", events)
}

// WithResource adds .MatchingResource and .Resource.
func (s EventScope) WithResource(reference, object map[string]any) EventScope {
	return s.with("MatchingResource", reference).with("Resource", object)
}

// WithResources adds .MatchingResources and .Resources.
func (s EventScope) WithResources(references, objects []map[string]any) EventScope {
	return s.with("MatchingResources", references).with("Resources", objects)
}

func (s EventScope) with(variable string, value any) EventScope {
	root := maps.Clone(s.root)
	root[variable] = seal.Each(value, seal.Text)
	return EventScope{root}
}

// Render renders content or values. The event's text in the result is sealed, so later stages leave it alone.
func (s EventScope) Render(name, text string) (string, error) {
	return newRun(environment{root: s.root, event: true}).render(name, text)
}

// RenderName renders a field that is one string and no YAML. There is no random or clock function.
func (s EventScope) RenderName(name, text string) (string, error) {
	if !Has(text) {
		return text, nil
	}
	out, err := newRun(environment{root: s.root, event: true, identity: true}).render(name, text)
	if seal.Holds(out) && Has(seal.Open(out)) {
		return "", &Error{Name: name, Message: "the field is rendered again for each cluster, so it cannot hold both {{ and punctuation from the event"}
	}
	return seal.Open(out), err
}

// objectFunction is resourceFunction for the event stage, where the functions take an object and not an identifier.
func (r *run) objectFunction(name string) any {
	cleaned := func(object map[string]any) map[string]any { return withoutServerFields(deepCopy(object)) }
	switch name {
	case "getResource":
		return func(object map[string]any) map[string]any {
			r.mustFit(object)
			return cleaned(object)
		}
	case "copy":
		return func(object map[string]any) string { return r.resourceYAML(cleaned(object)) }
	case "getField":
		return r.fieldOf
	case "setField":
		return func(object map[string]any, path string, value any) string {
			return r.resourceYAML(withField(cleaned(object), path, value))
		}
	case "removeField":
		return func(object map[string]any, path string) string {
			return r.resourceYAML(withoutField(cleaned(object), path))
		}
	}
	return r.resourceFunction(name)
}

func (r *run) fieldOf(object map[string]any, path string) any {
	steps := strings.Split(path, ".")
	var at any = object
	for i := range steps {
		steps[i] = keyIn(at, steps[i])
		dict, _ := at.(map[string]any)
		at = dict[steps[i]]
	}
	value, found, err := unstructured.NestedFieldNoCopy(object, steps...)
	if err != nil || !found {
		return ""
	}
	r.mustFit(value)
	return deepCopy(value)
}

// index stands in for the built-in one, to find a key whether it is sealed or not.
func index(item any, steps ...any) (any, error) {
	for _, step := range steps {
		value, at := reflect.ValueOf(item), reflect.ValueOf(step)
		key, isText := step.(string)
		switch kind := value.Kind(); {
		case kind == reflect.Map && isText:
			found := value.MapIndex(reflect.ValueOf(keyIn(item, key)))
			if !found.IsValid() {
				found = reflect.Zero(value.Type().Elem())
			}
			item = found.Interface()
		case kind == reflect.String && at.CanInt():
			value = reflect.ValueOf([]byte(seal.Open(value.String())))
			fallthrough
		case kind == reflect.Slice && at.CanInt():
			if at.Int() < 0 || at.Int() >= int64(value.Len()) {
				return nil, safeError("index out of range")
			}
			item = value.Index(int(at.Int())).Interface()
		default:
			return nil, safeError(fmt.Sprintf("cannot index a value of type %T with one of type %T", item, step))
		}
	}
	return item, nil
}
