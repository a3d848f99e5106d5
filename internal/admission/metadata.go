package admission

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/pkg/api"
)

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
	if kind := api.KeyOf(o).Kind; !kind.IsProfile() && kind != api.KindEventTrigger {
		return
	}
	// To ignore these labels would deploy a tenant's profile with the administrator's rights.
	for _, key := range []string{"projectsveltos.io/serviceaccount-name", "projectsveltos.io/serviceaccount-namespace"} {
		if _, set := o.GetLabels()[key]; set {
			c.Unsupported(labels.Key(key), "deploying as a tenant's ServiceAccount")
		}
	}
}
