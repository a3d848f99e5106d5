package admission

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
)

// checkChecks compiles neither Lua nor CEL: a fault in a script fails that check, and holds up no other profile.
func checkChecks(c *fields.Checker, list *field.Path, checks []api.Check) {
	for i, check := range checks {
		at := list.Index(i)
		c.Required(at.Child("name"), check.Name)
		c.Required(at.Child("featureID"), string(check.FeatureID))
		fields.OneOf(c, at.Child("featureID"), check.FeatureID, api.FeatureHelm, api.FeatureResources, api.FeatureKustomize)
		c.Namespace(at.Child("namespace"), check.Namespace)
		for j, filter := range check.LabelFilters {
			at := at.Child("labelFilters").Index(j)
			c.LabelKey(at.Child("key"), filter.Key)
			c.LabelValue(at.Child("value"), filter.Value)
			c.Required(at.Child("operation"), string(filter.Operation))
			fields.OneOf(c, at.Child("operation"), filter.Operation, api.LabelEqual, api.LabelDifferent, api.LabelHas, api.LabelDoesNotHave)
		}
		for j, rule := range check.EvaluateCEL {
			c.Required(at.Child("evaluateCEL").Index(j).Child("name"), rule.Name)
			c.Required(at.Child("evaluateCEL").Index(j).Child("rule"), rule.Rule)
		}
		checkMetrics(c, at, check)
	}
}

func checkMetrics(c *fields.Checker, at *field.Path, check api.Check) {
	queries := at.Child("metricQueries")
	for i, query := range check.MetricQueries {
		c.Required(queries.Index(i).Child("name"), query.Name)
		c.Required(queries.Index(i).Child("query"), query.Query)
	}
	fields.Distinct(c, queries, check.MetricQueries, "name", func(query api.MetricQuery) string { return query.Name })
	if source := check.MetricSource; source != nil {
		at := at.Child("metricSource")
		c.Required(at.Child("url"), source.URL)
		c.URL(at.Child("url"), source.URL, "https", "http")
		c.SecretReference(at.Child("secretRef"), source.SecretRef)
	} else if len(check.MetricQueries) > 0 {
		c.Refuse(at.Child("metricSource"), "is required with metricQueries")
	}
	switch {
	case check.Kind != "", c.Unreadable(at.Child("jobCheck")):
	case len(check.MetricQueries) == 0:
		c.Refuse(at.Child("kind"), "is required, unless there are metricQueries")
	case check.Script == "":
		c.Refuse(at.Child("script"), "is required in a check that has only metricQueries")
	}
}
