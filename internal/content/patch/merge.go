package patch

import (
	"cmp"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/content/kustomize"
)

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
