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
		checkLabelFilters(c, at.Child("labelFilters"), check.LabelFilters)
		if check.JobCheck != nil {
			checkJobCheck(c, at, check)
			continue
		}
		checkRules(c, at.Child("evaluateCEL"), check.EvaluateCEL)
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
		c.Refuse(at.Child("kind"), "is required, unless there are metricQueries or a jobCheck")
	case check.Script == "":
		c.Refuse(at.Child("script"), "is required in a check that has only metricQueries")
	}
}
