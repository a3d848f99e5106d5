package admission

import (
	"maps"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/pkg/api"
)

// ValidateMetadata checks an object's labels and annotations. Its error is Problems.
func ValidateMetadata(o api.Object) error {
	r := review{key: api.KeyOf(o)}
	r.checkMetadata(o)
	if len(r.problems) > 0 {
		return r.problems
	}
	return nil
}

func (r *review) checkKey() {
	at := field.NewPath("metadata")
	r.required(at.Child("name"), r.key.Name)
	if r.key.Kind == api.KindNamespace {
		r.checkNamespace(at.Child("name"), r.key.Name)
	} else {
		r.checkName(at.Child("name"), r.key.Name)
	}
	r.checkNamespace(at.Child("namespace"), r.key.Namespace)
}

func (r *review) checkMetadata(o api.Object) {
	labels := field.NewPath("metadata", "labels")
	r.checkLabels(labels, o.GetLabels())
	r.checkAnnotations(field.NewPath("metadata", "annotations"), o.GetAnnotations())
	if kind := api.KeyOf(o).Kind; !kind.IsProfile() && kind != api.KindEventTrigger {
		return
	}
	// To pass over these would deploy a tenant's profile with the administrator's rights.
	for _, key := range []string{"projectsveltos.io/serviceaccount-name", "projectsveltos.io/serviceaccount-namespace"} {
		if _, set := o.GetLabels()[key]; set {
			r.unsupported(labels.Key(key), "deploying as a tenant's ServiceAccount")
		}
	}
}

func (r *review) checkAnnotations(at *field.Path, annotations map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		r.checkLabelKey(at.Key(key), strings.ToLower(key))
	}
	if apivalidation.ValidateAnnotationsSize(annotations) != nil {
		r.refuse(at, "must not exceed %d KiB", apivalidation.TotalAnnotationSizeLimitB>>10)
	}
}
