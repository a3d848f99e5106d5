package triggers

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Viewers read profiles and ConfigMaps. So a record that holds a Secret's values renders each text for those twice, the
// second time with decoys. A text that comes out differently goes into a Secret, or is an error where it cannot.

func isConfidential(match api.RecordedResource) bool { return match.Confidential }

// decoyOf is a match's object with decoys for all but its identity. A Secret also keeps its labels, which are no secret.
func decoyOf(match api.RecordedResource) map[string]any {
	object := catalog.AsMap(match.Object)
	if !match.Confidential {
		return object
	}
	labels, labelled, _ := unstructured.NestedFieldCopy(object, "metadata", "labels")
	redact.PlantDecoys(object)
	if labelled && match.Kind == string(api.KindSecret) {
		_ = unstructured.SetNestedField(object, labels, "metadata", "labels") // It has just been read there.
	}
	return object
}

// showsSecret reports whether what a template has given may depend on a Secret's values.
func (r *rendering) showsSecret(render func(template.EventScope, string, string) (string, error), at, text, rendered string) bool {
	if r.decoys == nil || r.err != nil || !template.Has(text) {
		return false
	}
	withDecoys, err := render(*r.decoys, at, text)
	return err != nil || withDecoys != rendered
}

// hideValues moves a chart's rendered values into a Secret, which the chart then reads ahead of its other valuesFrom.
func (r *rendering) hideValues(at string, chart *api.HelmChart) {
	isTemplate := template.Has(chart.Values)
	if isTemplate && len(chart.ValuesFrom) > 0 {
		// As a template the Secret would come after the other valuesFrom, and override them.
		r.fail("%s has both a Secret's values and a template for the destination; move the Secret's part to an instantiated Secret in valuesFrom", at)
		return
	}
	ref := r.hide(at, map[string][]byte{"values.yaml": []byte(chart.Values)}, isTemplate)
	chart.Values, chart.ValuesFrom = "", slices.Insert(chart.ValuesFrom, 0, ref)
}

// hide makes a Secret for the rendered text of one of the profile's fields.
func (r *rendering) hide(at string, text map[string][]byte, isTemplate bool) api.ValueFrom {
	key := copyKey(api.KindSecret, fmt.Sprintf("%s-%.8s", r.record.Name, wire.Sum([]byte(at))))
	made := &instance{key: key, text: text, head: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: maps.Clone(r.record.Labels)}}
	if isTemplate {
		metav1.SetMetaDataAnnotation(&made.head, api.AnnotationTemplate, "ok")
	}
	r.copies = append(r.copies, made)
	return api.ValueFrom{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
}
