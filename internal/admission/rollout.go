package admission

import (
	"math"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/pkg/api"
)

func checkRolloutOrder(c *fields.Checker, o api.Object) {
	if _, valid := api.RolloutOrder(o.GetAnnotations()); !valid && api.KeyOf(o).Kind.IsCluster() {
		c.Refuse(field.NewPath("metadata", "annotations").Key(api.AnnotationRolloutOrder), "%.40q is not a whole number from %d to %d",
			o.GetAnnotations()[api.AnnotationRolloutOrder], math.MinInt32, math.MaxInt32)
	}
}

// admitCAPICluster checks the one thing of Tender's that a Cluster API Cluster can get wrong.
func admitCAPICluster(cluster *api.Cluster) (api.Object, error) {
	var c fields.Checker
	checkRolloutOrder(&c, cluster)
	if len(c.Faults) > 0 {
		return nil, problemsOf(c.Faults, document.Origin{}, api.KeyOf(cluster))
	}
	return cluster, nil
}
