package admission

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/pkg/api"
)

// checkChecks compiles neither Lua nor CEL: a fault in a script fails that check, and holds up no other profile.
func (r *review) checkChecks(list *field.Path, checks []api.Check) {
	for i, check := range checks {
		at := list.Index(i)
		r.required(at.Child("name"), check.Name)
		r.required(at.Child("featureID"), string(check.FeatureID))
		oneOf(r, at.Child("featureID"), check.FeatureID, api.FeatureHelm, api.FeatureResources, api.FeatureKustomize)
		r.checkNamespace(at.Child("namespace"), check.Namespace)
		for j, filter := range check.LabelFilters {
			at := at.Child("labelFilters").Index(j)
			r.checkLabelKey(at.Child("key"), filter.Key)
			r.checkLabelValue(at.Child("value"), filter.Value)
			r.required(at.Child("operation"), string(filter.Operation))
			oneOf(r, at.Child("operation"), filter.Operation, api.LabelEqual, api.LabelDifferent, api.LabelHas, api.LabelDoesNotHave)
		}
		for j, rule := range check.EvaluateCEL {
			r.required(at.Child("evaluateCEL").Index(j).Child("name"), rule.Name)
			r.required(at.Child("evaluateCEL").Index(j).Child("rule"), rule.Rule)
		}
		r.checkMetrics(at, check)
	}
}

func (r *review) checkMetrics(at *field.Path, check api.Check) {
	queries := at.Child("metricQueries")
	for i, query := range check.MetricQueries {
		r.required(queries.Index(i).Child("name"), query.Name)
		r.required(queries.Index(i).Child("query"), query.Query)
	}
	distinct(r, queries, check.MetricQueries, "name", func(query api.MetricQuery) string { return query.Name })
	if source := check.MetricSource; source != nil {
		at := at.Child("metricSource")
		r.required(at.Child("url"), source.URL)
		r.checkURL(at.Child("url"), source.URL, "https", "http")
		r.checkSecretReference(at.Child("secretRef"), source.SecretRef)
	} else if len(check.MetricQueries) > 0 {
		r.refuse(at.Child("metricSource"), "is required with metricQueries")
	}
	switch {
	case check.Kind != "", r.unreadable[at.Child("jobCheck").String()]:
	case len(check.MetricQueries) == 0:
		r.refuse(at.Child("kind"), "is required, unless there are metricQueries")
	case check.Script == "":
		r.refuse(at.Child("script"), "is required in a check that has only metricQueries")
	}
}
