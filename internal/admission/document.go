package admission

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/pkg/api"
)

// review checks one document. A bridged one may refer to what only the bridge can read. It returns as much of the key and
// the object as could be read, so that the checks across documents still see them.
func review(c *fields.Checker, doc document.Document, defaultNamespace string, bridged bool) (api.Key, api.Object) {
	key, applicable := identify(c, doc.Content, defaultNamespace, api.ByUsers)
	if encrypted := document.SOPSInOwnFields(doc.Content); encrypted != "" {
		// Every other problem would follow from this one, and the kind and the name may be encrypted too.
		*c = fields.Checker{}
		c.Refuse(field.NewPath(encrypted), "%v", document.ErrEncrypted)
		if !applicable {
			return api.Key{}, nil
		}
		return key, nil
	}
	if !applicable {
		return key, nil
	}
	for _, duplicate := range doc.Duplicates {
		c.Refuse(field.NewPath(duplicate.Path), "is written a second time on line %d", duplicate.Line)
	}
	content := withoutServerFields(doc.Content)
	convertVersion(c, key.Kind, content)
	object := api.New(key.Kind)
	encoded, err := json.Marshal(fields.Conform(c, content, reflect.TypeOf(object), unsupportedFields))
	if err == nil {
		err = json.Unmarshal(encoded, object)
	}
	if err != nil {
		c.Refuse(nil, "cannot be read: %v", err)
		return key, nil
	}
	object.SetNamespace(key.Namespace)
	checkKey(c, key)
	checkMetadata(c, object)
	checkContent(c, object, bridged)
	return key, object
}

// identify reads a document's key. It reports whether its kind has one of the authors, so that its fields are worth checking.
func identify(c *fields.Checker, content map[string]any, defaultNamespace string, authors ...api.Author) (key api.Key, ok bool) {
	metadata, _ := content["metadata"].(map[string]any)
	kind, _ := content["kind"].(string)
	apiVersion, _ := content["apiVersion"].(string)
	key.Kind = api.Kind(kind)
	key.Name, _ = metadata["name"].(string)
	if !slices.Contains(authors, key.Kind.Info().Author) {
		refuseKind(c, key.Kind, content)
		return key, false
	}
	if key.Kind.Namespaced() {
		if namespace, isText := metadata["namespace"].(string); isText || metadata["namespace"] == nil {
			key.Namespace = cmp.Or(namespace, defaultNamespace, metav1.NamespaceDefault)
		} else {
			c.Mismatch(field.NewPath("metadata", "namespace"), "a string", metadata["namespace"])
		}
	}
	switch {
	case apiVersion == "":
		c.Refuse(field.NewPath("apiVersion"), "is required; use %s", key.Kind.APIVersion())
	case !servesVersion(key.Kind, apiVersion):
		c.Refuse(field.NewPath("apiVersion"), "%q is not a version of this kind; use %s", apiVersion, key.Kind.APIVersion())
		// An object of another group merely shares the kind's name.
		return key, GroupOf(apiVersion) == key.Kind.Group()
	}
	return key, true
}

// withoutServerFields drops what a cluster added to an exported object. It copies the maps that it changes.
func withoutServerFields(content map[string]any) map[string]any {
	content = maps.Clone(content)
	delete(content, "status")
	if metadata, ok := content["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		if annotations, ok := metadata["annotations"].(map[string]any); ok {
			metadata["annotations"] = maps.Clone(annotations)
		}
		// These three are for the controllers of the cluster that the object came from.
		delete(metadata, "finalizers")
		delete(metadata, "ownerReferences")
		delete(metadata, "generateName")
		content["metadata"] = metadata
	}
	document.StripServerFields(content)
	return content
}

// ValidateMetadata checks an object's labels and annotations. Its error is Problems.
func ValidateMetadata(o api.Object) error {
	var c fields.Checker
	checkMetadata(&c, o)
	if len(c.Faults) > 0 {
		return problemsOf(c.Faults, document.Origin{}, api.KeyOf(o))
	}
	return nil
}

// IsName reports whether an object could have the key's name and namespace.
func IsName(key api.Key) bool {
	var c fields.Checker
	checkKey(&c, key)
	return len(c.Faults) == 0
}

func checkKey(c *fields.Checker, key api.Key) {
	at := field.NewPath("metadata")
	c.Required(at.Child("name"), key.Name)
	if key.Kind == api.KindNamespace {
		c.Namespace(at.Child("name"), key.Name)
	} else {
		c.Name(at.Child("name"), key.Name)
	}
	c.Namespace(at.Child("namespace"), key.Namespace)
}

func checkMetadata(c *fields.Checker, o api.Object) {
	labels := field.NewPath("metadata", "labels")
	c.Labels(labels, o.GetLabels())
	c.Annotations(field.NewPath("metadata", "annotations"), o.GetAnnotations())
	checkRolloutOrder(c, o)
	checkTenantLabels(c, o)
	checkOpenedNamespaces(c, o)
}
