package admission

import (
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
)

// AnnotationOpenNamespaces on a RoleRequest lists the namespaces whose content the tenant's profiles may read beside its own.
const AnnotationOpenNamespaces = "tender.dev/open-namespaces"

// tenantKinds can belong to a tenant. Content acts for nobody, but its labels say who may change it.
var tenantKinds = []api.Kind{
	api.KindClusterProfile, api.KindProfile, api.KindClusterPromotion, api.KindEventTrigger, api.KindEventSource, api.KindHealthCheck,
	api.KindConfigMap, api.KindSecret, api.KindGitRepository, api.KindOCIRepository,
}

// TakesTenant reports whether an object of a kind may have the labels of a tenant.
func TakesTenant(kind api.Kind) bool { return slices.Contains(tenantKinds, kind) }

// OpenedNamespaces reads a RoleRequest's AnnotationOpenNamespaces.
func OpenedNamespaces(request api.Object) []string {
	return strings.FieldsFunc(request.GetAnnotations()[AnnotationOpenNamespaces], func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// checkTenantLabels lets no object pass for a tenant's and yet act with the platform's rights.
func checkTenantLabels(c *fields.Checker, o api.Object) {
	at, kind := field.NewPath("metadata", "labels"), api.KeyOf(o).Kind
	_, hasNamespace := o.GetLabels()[api.LabelTenantNamespace]
	_, hasName := o.GetLabels()[api.LabelTenantName]
	switch {
	case !hasNamespace && !hasName:
	case TakesTenant(kind):
		checkTenant(c, at.Key(api.LabelTenantNamespace), at.Key(api.LabelTenantName), api.TenantOf(o))
	case hasName:
		c.Refuse(at.Key(api.LabelTenantName), "means nothing on a %s, which cannot belong to a tenant", kind)
	default:
		c.Refuse(at.Key(api.LabelTenantNamespace), "means nothing on a %s, which cannot belong to a tenant", kind)
	}
}

func checkOpenedNamespaces(c *fields.Checker, o api.Object) {
	at := field.NewPath("metadata", "annotations").Key(AnnotationOpenNamespaces)
	if _, set := o.GetAnnotations()[AnnotationOpenNamespaces]; set && api.KeyOf(o).Kind != api.KindRoleRequest {
		c.Refuse(at, "means nothing here; put it on the tenant's RoleRequest")
		return
	}
	for _, namespace := range OpenedNamespaces(o) {
		c.Namespace(at, namespace)
	}
}

// checkTenantField checks a field with a namespace and a name.
func checkTenantField(c *fields.Checker, at *field.Path, tenant api.Tenant) {
	checkTenant(c, at.Child("namespace"), at.Child("name"), tenant)
}

func checkTenant(c *fields.Checker, atNamespace, atName *field.Path, tenant api.Tenant) {
	const both = "is required: a tenant has both a namespace and a name"
	if tenant.Namespace == "" {
		c.Refuse(atNamespace, both)
	}
	c.Namespace(atNamespace, tenant.Namespace)
	if strings.Contains(tenant.Namespace, "--") {
		// On a cluster the account is NAMESPACE--NAME, which a--b/c and a/b--c would share.
		c.Refuse(atNamespace, "must not hold --, which stands between a tenant's namespace and name on the clusters")
	}
	if tenant.Name == "" {
		c.Refuse(atName, both)
	}
	c.Name(atName, tenant.Name)
	if len(tenant.Name) > validation.LabelValueMaxLength {
		c.Refuse(atName, "a tenant's name has at most %d characters", validation.LabelValueMaxLength)
	}
}
