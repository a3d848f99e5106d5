// Package patch applies a profile's patches and drift exclusions to objects.
package patch

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/kustomize"
	"github.com/tenderfleet/tender/pkg/api"
)

// Named is a patch and where it was written, for errors.
type Named struct {
	Source string
	api.Patch
}

// Options say how strictly patches apply.
type Options struct {
	// SkipAbsentRemove passes over a JSON remove whose path does not exist.
	SkipAbsentRemove bool
}

// Parse reads one value of a patchesFrom object: a map with patch and target.
func Parse(source string, data []byte) (Named, error) {
	fields, err := document.ReadMap(source, data)
	if err != nil {
		return Named{}, err
	}
	named := Named{Source: source}
	if text, _ := fields["patch"].(string); strings.TrimSpace(text) == "" {
		return Named{}, fmt.Errorf("%s: must be a map whose field patch holds the patch as text, as after \"patch: |\"", source)
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, &named.Patch, true); err != nil {
		if !runtime.IsStrictDecodingError(err) {
			err = errors.New("target must be a map of text")
		}
		return Named{}, fmt.Errorf("%s: %w", source, err)
	}
	return named, nil
}

// Apply returns the objects, in their order, after each patch in turn. The given ones stay as they are; those that no
// patch addresses are returned themselves. A patch that addresses nothing is no error: it may be meant for another unit.
func Apply(objects []*unstructured.Unstructured, patches []Named, options Options) ([]*unstructured.Unstructured, error) {
	for _, named := range patches {
		edits, err := compile(named, options)
		if err != nil {
			return nil, err
		}
		for _, e := range edits {
			if objects, err = applyEdit(objects, e); err != nil {
				return nil, fmt.Errorf("%s: %w", named.Source, err)
			}
		}
	}
	return objects, nil
}

// edit is a patch that is ready to apply.
type edit struct {
	addresses func(*unstructured.Unstructured) bool
	// apply returns new content, or nil to delete the object.
	apply func(*unstructured.Unstructured) (map[string]any, error)
}

func compile(named Named, options Options) ([]edit, error) {
	// Read gives each operation of a JSON patch as a document.
	docs, err := document.Read(named.Source, []byte(named.Patch.Patch))
	if err != nil {
		return nil, err
	}
	target, err := compileTarget(named.Target)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", named.Source, err)
	}
	if len(docs) > 0 && isOperation(docs[0].Content) {
		if target == nil {
			return nil, fmt.Errorf("%s: a JSON patch needs a target", named.Source)
		}
		operations, err := compileOperations(docs, options)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", named.Source, err)
		}
		return []edit{{addresses: target.matches, apply: operations.apply}}, nil
	}
	edits := make([]edit, len(docs))
	for i, doc := range docs {
		if edits[i], err = compileMerge(doc.Content, target); err != nil {
			return nil, fmt.Errorf("%s: %w", doc.Origin, err)
		}
	}
	return edits, nil
}

func applyEdit(objects []*unstructured.Unstructured, e edit) ([]*unstructured.Unstructured, error) {
	result := make([]*unstructured.Unstructured, 0, len(objects))
	for _, object := range objects {
		if !e.addresses(object) {
			result = append(result, object)
			continue
		}
		content, err := e.apply(object)
		if err != nil {
			return nil, fmt.Errorf("patching %s %s: %w", object.GetKind(), strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/"), err)
		}
		if content != nil {
			result = append(result, &unstructured.Unstructured{Object: content})
		}
	}
	return result, nil
}

func compileMerge(content map[string]any, t *target) (edit, error) {
	patch := &unstructured.Unstructured{Object: content}
	e := edit{addresses: t.matches, apply: func(o *unstructured.Unstructured) (map[string]any, error) { return merge(o, patch) }}
	if t == nil {
		if patch.GetKind() == "" || patch.GetName() == "" {
			return edit{}, errors.New("a merge patch without a target needs a kind and a metadata.name")
		}
		e.addresses = func(o *unstructured.Unstructured) bool { return names(patch, o) }
	}
	return e, nil
}

// names reports whether a patch is for an object. An API version or namespace that it leaves out can be any.
func names(patch, o *unstructured.Unstructured) bool {
	namespace := cmp.Or(o.GetNamespace(), metav1.NamespaceDefault)
	return patch.GetKind() == o.GetKind() && patch.GetName() == o.GetName() &&
		cmp.Or(patch.GetAPIVersion(), o.GetAPIVersion()) == o.GetAPIVersion() &&
		cmp.Or(patch.GetNamespace(), namespace) == namespace
}

// merge never renames: with a target, the patch's own name is only a placeholder.
func merge(o, patch *unstructured.Unstructured) (map[string]any, error) {
	patch = patch.DeepCopy()
	patch.SetAPIVersion(o.GetAPIVersion())
	patch.SetKind(o.GetKind())
	patch.SetName(o.GetName())
	patch.SetNamespace(o.GetNamespace())
	return kustomize.Merge(o.Object, patch.Object)
}
