package admission

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
)

func checkHealthCheck(c *fields.Checker, spec *api.HealthCheckSpec) {
	at := field.NewPath("spec")
	checkResourceSelectors(c, at.Child("resourceSelectors"), spec.ResourceSelectors)
	checkLua(c, at.Child("evaluateHealth"), spec.EvaluateHealth)
}

func checkClusterHealthCheck(c *fields.Checker, spec *api.ClusterHealthCheckSpec) {
	c.Selector(field.NewPath("spec", "clusterSelector"), spec.ClusterSelector)
}
