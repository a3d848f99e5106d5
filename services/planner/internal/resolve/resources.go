package resolve

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// templateResources pins the objects of templateResourceRefs.
func (r *resolution) templateResources() (failure error) {
	for _, ref := range r.spec.TemplateResourceRefs {
		object, err := r.templateResource(ref)
		failure = cmp.Or(failure, err)
		if object == nil {
			continue
		}
		if api.Kind(ref.Resource.Kind) == api.KindSecret {
			r.secrets.add(ref.Identifier, object)
		}
		if r.resources == nil {
			r.resources, r.revision.Resources = map[string]map[string]any{}, map[string]api.Digest{}
		}
		r.resources[ref.Identifier], r.revision.Resources[ref.Identifier] = object, r.blob(wire.Canonical(object))
	}
	return failure
}

func (r *resolution) templateResource(ref api.TemplateResourceRef) (map[string]any, error) {
	kind := api.Kind(ref.Resource.Kind)
	native := isNative(kind, r.bridged) && kind.Group() == admission.GroupOf(ref.Resource.APIVersion)
	switch {
	case !native && !r.bridged:
		// Even an optional one is an error: the object may well exist where Tender cannot see it.
		return nil, fmt.Errorf("templateResourceRefs %s: Tender stores no %s of %s; only a profile that comes through the bridge can read one",
			ref.Identifier, kind, ref.Resource.APIVersion)
	case !native:
		kind = api.KindResource
	}
	key, err := r.locate(kind, ref.Resource.Namespace, ref.Resource.Name)
	if err != nil {
		return nil, err
	}
	if !native {
		key = wire.ResourceKey(ref.Resource.GroupVersionKind(), key.Namespace, key.Name)
	}
	stored, err := r.get(key)
	switch {
	case err != nil, stored == nil && ref.Optional:
		return nil, err
	case stored == nil:
		return nil, r.missing(key)
	}
	object := catalog.AsMap(r.seenByTemplates(key.Kind, wire.Canonical(stored)))
	if wrapped, ok := stored.(*api.WrappedResource); ok {
		object = catalog.AsMap(wrapped.Object)
	}
	namespace, _, _ := unstructured.NestedString(object, "metadata", "namespace")
	if r.profile.Namespace != "" && namespace != r.profile.Namespace {
		return nil, fmt.Errorf("a Profile cannot read %s %s, which is outside its namespace", ref.Resource.Kind, describe(key).Name)
	}
	unstructured.RemoveNestedField(object, "metadata", "resourceVersion")
	if len(ref.WatchFields) > 0 {
		return onlyFields(object, ref.WatchFields), nil
	}
	if ref.IgnoreStatusChanges {
		delete(object, "status")
	}
	return object, nil
}

// isNative reports whether a template reads the kind as Tender stores it. The bridge's profiles get Namespaces and
// sources whole from the management cluster. Profiles and clusters stay native, since each render would change their
// status there, and so cause the next render.
func isNative(kind api.Kind, bridged bool) bool {
	readWhole := bridged && (kind == api.KindNamespace || kind == api.KindGitRepository || kind == api.KindOCIRepository)
	return kind.Info().InTemplates && !readWhole
}

// onlyFields keeps the given dotted paths, and what names the object.
func onlyFields(object map[string]any, paths []string) map[string]any {
	kept := map[string]any{}
	for _, path := range append([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, paths...) {
		steps := strings.Split(strings.TrimPrefix(path, "."), ".")
		if value, found, _ := unstructured.NestedFieldNoCopy(object, steps...); found {
			_ = unstructured.SetNestedField(kept, value, steps...) // Every parent is a map, as in the original.
		}
	}
	return kept
}
