package admission

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
)

// checkJobCheck is for a check that has a jobCheck. What the Job would keep from running is refused, and not passed over.
func checkJobCheck(c *fields.Checker, at *field.Path, check api.Check) {
	const unused = "would never run beside jobCheck; make it a check of its own"
	if check.Script != "" {
		c.Refuse(at.Child("script"), unused)
	}
	if len(check.EvaluateCEL) > 0 {
		c.Refuse(at.Child("evaluateCEL"), unused)
	}
	if len(check.MetricQueries) > 0 {
		c.Refuse(at.Child("metricQueries"), unused)
	}
	at, ref := at.Child("jobCheck"), check.JobCheck.JobRef
	if timeout := check.JobCheck.Timeout; timeout != nil && timeout.Duration == 0 {
		c.Refuse(at.Child("timeout"), "must be more than 0s")
	}
	at = at.Child("jobRef")
	if ref == (api.JobRef{}) {
		c.Refuse(at, "is required")
		return
	}
	c.Required(at.Child("kind"), string(ref.Kind))
	fields.OneOf(c, at.Child("kind"), ref.Kind, api.KindConfigMap, api.KindSecret)
	c.ObjectName(at, ref.Namespace, ref.Name)
}

// checkJobFeatures refuses a Job that is to run with a feature which the profile does not have. It is not for the checks
// of a removal, whose feature may just have lost its last entry.
func checkJobFeatures(c *fields.Checker, list *field.Path, checks []api.Check, spec *api.ProfileSpec) {
	entries := map[api.Feature]int{api.FeatureHelm: len(spec.HelmCharts), api.FeatureResources: len(spec.PolicyRefs), api.FeatureKustomize: len(spec.KustomizationRefs)}
	for i, check := range checks {
		if count, known := entries[check.FeatureID]; check.JobCheck != nil && known && count == 0 {
			c.Refuse(list.Index(i).Child("featureID"), "the Job would never run, since the profile deploys nothing of the feature %s", check.FeatureID)
		}
	}
}
