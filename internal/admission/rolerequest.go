package admission

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
)

func checkRoleRequest(c *fields.Checker, request *api.RoleRequest) {
	at, spec := field.NewPath("spec"), &request.Spec
	checkTenant(c, at.Child("serviceAccountNamespace"), at.Child("serviceAccountName"), request.Tenant())
	c.Selector(at.Child("clusterSelector"), &spec.ClusterSelector)
	for i, ref := range spec.RoleRefs {
		at := at.Child("roleRefs").Index(i)
		c.Required(at.Child("kind"), string(ref.Kind))
		fields.OneOf(c, at.Child("kind"), ref.Kind, api.KindConfigMap, api.KindSecret)
		c.ObjectName(at, ref.Namespace, ref.Name)
	}
	fields.Distinct(c, at.Child("roleRefs"), spec.RoleRefs, "kind, namespace and name", func(ref api.RoleRef) string {
		return api.Key(ref).String()
	})
}
