package patch

import (
	"errors"
	"fmt"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
)

// ErrTooLarge stops a patch that keeps copying an object into itself. The sharder needs that limit, since it applies
// patches in its own process.
var ErrTooLarge = fmt.Errorf("the object would be larger than %d MiB", limits.PatchedBytes>>20)

var errAbsent = errors.New("the path does not exist")

// operations are a JSON patch (RFC 6902).
type operations []operation

type operation struct {
	// label says which it is, without its value.
	label    string
	patch    jsonpatch.Patch
	optional bool
}

func isOperation(content map[string]any) bool {
	return content["kind"] == nil && (content["op"] != nil || content["path"] != nil)
}

func compileOperations(docs []document.Document, options Options) (operations, error) {
	compiled := make(operations, len(docs))
	for i, doc := range docs {
		label := fmt.Sprintf("operation %d (line %d)", i+1, doc.Origin.Line)
		if err := checkOperation(doc.Content); err != nil {
			return nil, fmt.Errorf("%s: %w", label, err)
		}
		encoded, err := json.Marshal([]any{doc.Content})
		if err == nil {
			compiled[i].patch, err = jsonpatch.DecodePatch(encoded)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: its value cannot be written as JSON", label)
		}
		compiled[i].label = fmt.Sprintf("%s, %s %s", label, doc.Content["op"], doc.Content["path"])
		compiled[i].optional = options.SkipAbsentRemove && doc.Content["op"] == "remove"
	}
	return compiled, nil
}

func checkOperation(fields map[string]any) error {
	pointers := []string{"path"}
	switch op, _ := fields["op"].(string); op {
	case "remove":
	case "move", "copy":
		pointers = append(pointers, "from")
	case "add", "replace", "test":
		if _, has := fields["value"]; !has {
			return errors.New("value is required")
		}
	default:
		return errors.New("op must be add, remove, replace, move, copy or test")
	}
	for _, name := range pointers {
		if pointer, isText := fields[name].(string); !isText || pointer != "" && !strings.HasPrefix(pointer, "/") {
			return fmt.Errorf("%s must be a JSON pointer, such as /spec/replicas", name)
		}
	}
	return nil
}

func (ops operations) apply(o *unstructured.Unstructured) (map[string]any, error) {
	// Under Kustomize every object has annotations while it is patched, and patches that add one rely on it.
	addedAnnotations := o.Object["metadata"] != nil && !hasAnnotations(o)
	if addedAnnotations {
		o = o.DeepCopy()
		o.SetAnnotations(map[string]string{})
	}
	data, err := json.Marshal(o.Object)
	if err != nil {
		return nil, err
	}
	for _, op := range ops {
		next, err := op.apply(data)
		switch {
		case err == nil:
			data = next
		case !op.optional || !errors.Is(err, errAbsent):
			return nil, fmt.Errorf("%s: %w", op.label, err)
		}
	}
	patched := &unstructured.Unstructured{}
	if json.Unmarshal(data, &patched.Object) != nil || patched.GetKind() == "" || patched.GetName() == "" && o.GetName() != "" {
		return nil, errors.New("the result has no kind or no name")
	}
	if addedAnnotations && !hasAnnotations(patched) {
		patched.SetAnnotations(nil)
	}
	return patched.Object, nil
}

func hasAnnotations(o *unstructured.Unstructured) bool {
	value, _ := lookUp(o.Object, []string{"metadata", "annotations"})
	annotations, isMap := value.(map[string]any)
	return len(annotations) > 0 || value != nil && !isMap
}

func (op operation) apply(data []byte) (patched []byte, err error) {
	// The library follows a null as if it were a map.
	defer func() {
		if recover() != nil {
			err = errAbsent
		}
	}()
	patched, err = op.patch.Apply(data)
	switch {
	case errors.Is(err, jsonpatch.ErrTestFailed):
		return nil, errors.New("the object has another value")
	case err != nil:
		return nil, errAbsent
	case len(patched) > limits.PatchedBytes:
		return nil, ErrTooLarge
	}
	return patched, nil
}
