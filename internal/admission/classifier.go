package admission

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
)

func checkClassifier(c *fields.Checker, spec *api.ClassifierSpec) {
	if constraint := spec.DeployedResourceConstraint; constraint != nil {
		at := field.NewPath("spec", "deployedResourceConstraint")
		checkResourceSelectors(c, at.Child("resourceSelectors"), constraint.ResourceSelectors)
		checkLua(c, at.Child("aggregatedClassification"), constraint.AggregatedClassification)
	}
}

func checkManagementClassifier(c *fields.Checker, spec *api.ManagementClassifierSpec) {
	at := field.NewPath("spec")
	checkResourceSelectors(c, at.Child("matchResources"), spec.MatchResources)
	checkLua(c, at.Child("classificationLua"), spec.ClassificationLua)
}
