package apply

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Place settles each object's namespace, and puts the objects in the order of writing: CRDs and Namespaces first,
// the rest as written. Of an object that is written twice the last stays. A kind that is not served counts as
// namespaced, and fails when it is written.
func Place(ctx context.Context, cluster *kube.Client, objects []*kube.Object, defaultNamespace string) ([]*kube.Object, error) {
	for _, o := range objects {
		if err := Identifiable(o); err != nil {
			return nil, fault.Lasting(err)
		}
	}
	namespaced, err := scopesOf(ctx, cluster, objects)
	if err != nil {
		return nil, err
	}
	for _, o := range objects {
		if !namespaced[o.GroupVersionKind().GroupKind()] {
			o.SetNamespace("")
		} else if o.GetNamespace() == "" {
			o.SetNamespace(defaultNamespace)
		}
		foldStringData(o)
	}
	last := make(map[api.ObjectID]*kube.Object, len(objects))
	for _, o := range objects {
		last[kube.IDOf(o)] = o
	}
	objects = slices.DeleteFunc(slices.Clone(objects), func(o *kube.Object) bool { return o.GetName() != "" && last[kube.IDOf(o)] != o })
	slices.SortStableFunc(objects, func(a, b *kube.Object) int { return rank(a) - rank(b) })
	return objects, nil
}

// IsPlaced reports whether objects that were placed for one cluster are right for another too.
func IsPlaced(ctx context.Context, cluster *kube.Client, objects []*kube.Object) (bool, error) {
	namespaced, err := scopesOf(ctx, cluster, objects)
	misplaced := func(o *kube.Object) bool {
		id := kube.IDOf(o)
		return namespaced[schema.GroupKind{Group: id.Group, Kind: id.Kind}] != (id.Namespace != "")
	}
	return err == nil && !slices.ContainsFunc(objects, misplaced), err
}

// scopesOf says which of the objects' kinds have namespaces.
func scopesOf(ctx context.Context, cluster *kube.Client, objects []*kube.Object) (map[schema.GroupKind]bool, error) {
	namespaced := map[schema.GroupKind]bool{}
	for _, o := range objects {
		if isCRD(o) {
			scope, _, _ := unstructured.NestedString(o.Object, "spec", "scope")
			namespaced[definedBy(o)] = scope != "Cluster"
		}
	}
	for _, o := range objects {
		kind := o.GroupVersionKind()
		if _, known := namespaced[kind.GroupKind()]; known {
			continue
		}
		resource, err := cluster.AnyResource(ctx, kind)
		if err != nil && !errors.Is(err, kube.ErrUnserved) {
			return nil, err
		}
		namespaced[kind.GroupKind()] = resource.Namespaced || err != nil
	}
	return namespaced, nil
}

// Identifiable checks that an object can be named and marked.
func Identifiable(o *kube.Object) error {
	switch {
	case o.GetKind() == "" || o.GroupVersionKind().Version == "":
		return redact.Errorf("the object %q lacks a kind or a valid apiVersion", o.GetName())
	case o.GetName() == "" && o.GetGenerateName() == "":
		return redact.Errorf("a %s has no metadata.name", o.GetKind())
	}
	// The accessors would take these for absent, and the next mark would wipe them.
	for _, field := range []string{"labels", "annotations"} {
		value, _, _ := unstructured.NestedFieldNoCopy(o.Object, "metadata", field)
		entries, isMap := value.(map[string]any)
		if value != nil && !isMap {
			return redact.Errorf("%s %s: metadata.%s must be a map", o.GetKind(), o.GetName(), redact.Safe(field))
		}
		for key, entry := range entries {
			if entry == nil {
				entries[key] = ""
			} else if _, isText := entry.(string); !isText {
				return redact.Errorf("%s %s: metadata.%s[%s] must be text; put it in quotes", o.GetKind(), o.GetName(), redact.Safe(field), key)
			}
		}
	}
	if value, _, _ := unstructured.NestedFieldNoCopy(o.Object, "metadata", "namespace"); value != nil && value != o.GetNamespace() {
		return redact.Errorf("%s %s: metadata.namespace must be text; put it in quotes", o.GetKind(), o.GetName())
	}
	return nil
}

// foldStringData does what the server would. Applied as it is, a key could never be removed, nor its drift be seen.
func foldStringData(o *kube.Object) {
	text, isMap := o.Object["stringData"].(map[string]any)
	if !isMap || !IsSecret(o) {
		return
	}
	data, _ := o.Object["data"].(map[string]any)
	if data == nil {
		data = map[string]any{}
	}
	for key, value := range text {
		if value, isText := value.(string); isText {
			data[key] = base64.StdEncoding.EncodeToString([]byte(value))
			delete(text, key)
		}
	}
	o.Object["data"] = data
	if len(text) == 0 {
		delete(o.Object, "stringData")
	}
}

func rank(o *kube.Object) int {
	switch {
	case isCRD(o):
		return 0
	case kube.IDOf(o).IsNamespace():
		return 1
	}
	return 2
}

// IsContainer reports whether deleting the object would delete others: it is a Namespace or a CRD.
func IsContainer(o *kube.Object) bool { return rank(o) < 2 }

// IsSecret reports whether the object is a core Secret.
func IsSecret(o *kube.Object) bool { return o.GetKind() == "Secret" && o.GetAPIVersion() == "v1" }

func isCRD(o *kube.Object) bool {
	return o.GetKind() == "CustomResourceDefinition" && strings.HasPrefix(o.GetAPIVersion(), "apiextensions.k8s.io/")
}

func definedBy(crd *kube.Object) (kind schema.GroupKind) {
	kind.Group, _, _ = unstructured.NestedString(crd.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	return kind
}

// Owned is the entry of a placed object in its unit's record.
func Owned(o *kube.Object) wire.OwnedObject {
	object := wire.OwnedObject{ObjectID: kube.IDOf(o), Version: o.GroupVersionKind().Version}
	if isCRD(o) {
		object.Defines = definedBy(o).String()
	}
	if object.Group == "apps" && (object.Kind == "Deployment" || object.Kind == "StatefulSet" || object.Kind == "DaemonSet") {
		object.Mounts = mountsOf(o)
	}
	return object
}

// AllOwned is HoldingOf for each object.
func AllOwned(objects []*kube.Object) []wire.OwnedObject {
	owned := make([]wire.OwnedObject, len(objects))
	for i, o := range objects {
		owned[i] = Owned(o)
	}
	return owned
}

func mountsOf(workload *kube.Object) (mounts []api.ObjectID) {
	var visit func(volumes any)
	visit = func(volumes any) {
		list, _ := volumes.([]any)
		for _, volume := range list {
			fields, _ := volume.(map[string]any)
			for _, at := range [][3]string{{"ConfigMap", "configMap", "name"}, {"Secret", "secret", "secretName"}, {"Secret", "secret", "name"}} {
				if name, _, _ := unstructured.NestedString(fields, at[1], at[2]); name != "" {
					mounts = append(mounts, api.ObjectID{Kind: at[0], Namespace: workload.GetNamespace(), Name: name})
				}
			}
			projected, _, _ := unstructured.NestedFieldNoCopy(fields, "projected", "sources")
			visit(projected)
		}
	}
	volumes, _, _ := unstructured.NestedFieldNoCopy(workload.Object, "spec", "template", "spec", "volumes")
	visit(volumes)
	return mounts
}

// Served checks that the cluster serves each object's kind, or will once the CRDs among the objects are written.
func Served(ctx context.Context, cluster *kube.Client, objects []*kube.Object) error {
	defined := map[schema.GroupKind]bool{}
	for _, o := range objects {
		if isCRD(o) {
			defined[definedBy(o)] = true
		}
		if kind := o.GroupVersionKind(); !defined[kind.GroupKind()] {
			if _, err := cluster.Resource(ctx, kind); err != nil {
				return redact.Errorf("%s: %w", kube.IDOf(o), err)
			}
		}
	}
	return nil
}
