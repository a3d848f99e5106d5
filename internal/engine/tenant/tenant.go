// Package tenant says who a tenant is on a cluster, and makes the objects that give it its rights. It does no I/O.
package tenant

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
)

// accountNamespace and accountName are Sveltos's, since people's own bindings name them. Admission lets no tenant's
// namespace hold two dashes in a row, so no two tenants get one name.
const accountNamespace = "projectsveltos"

func accountName(t api.Tenant) string { return t.Namespace + "--" + t.Name }

// Actor says on which cluster some work is done, and with whose rights. The zero value is Tender on the managed cluster.
type Actor struct {
	Tenant api.Tenant
	// Local says that the work is in the management cluster.
	Local bool
}

// ActorOf is the actor of a tenant's unit, or with the zero tenant of the platform's.
func ActorOf(t api.Tenant, unit api.UnitID) Actor {
	return Actor{Tenant: t, Local: unit.DeploymentType() == api.DeploymentLocal}
}

// Through returns the actor's client, given Tender's own for the same cluster. That may be nil.
func (a Actor) Through(own *kube.Client) *kube.Client {
	switch {
	case own == nil || a.Tenant.IsZero():
		return own
	case a.Local:
		return own.As(userOf(a.Tenant.Namespace, a.Tenant.Name))
	}
	return own.As(userOf(accountNamespace, accountName(a.Tenant)))
}

// Clients gives each actor its client, or nil if there is no way to its cluster.
type Clients interface {
	ClientFor(Actor) *kube.Client
}

// Bind returns the roles, followed by a binding of each to the tenant. It edits the roles: each gets the name of the
// RoleRequest's profile after its own, so that it is no other request's role, and none that the cluster has already.
func Bind(t api.Tenant, profile api.Key, roles []*kube.Object) ([]*kube.Object, error) {
	var bindings []*kube.Object
	for _, role := range roles {
		id := kube.IDOf(role)
		switch {
		case id.Group != rbacv1.GroupName || id.Kind != "Role" && id.Kind != "ClusterRole":
			return nil, fault.Lasting(redact.Errorf("%s: a RoleRequest takes only Roles and ClusterRoles, and makes their bindings itself", id))
		case id.Kind == "Role" && id.Namespace == "":
			return nil, fault.Lasting(redact.Errorf("%s: metadata.namespace is required, to say where the tenant gets the rights", id))
		}
		name := id.Name + ":" + profile.Name
		role.SetName(name)
		binding := &kube.Object{Object: map[string]any{
			"roleRef":  map[string]any{"apiGroup": rbacv1.GroupName, "kind": id.Kind, "name": name},
			"subjects": []any{map[string]any{"kind": rbacv1.ServiceAccountKind, "namespace": accountNamespace, "name": accountName(t)}},
		}}
		binding.SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind(id.Kind + "Binding"))
		binding.SetNamespace(id.Namespace)
		binding.SetName(name)
		bindings = append(bindings, binding)
	}
	return append(roles, bindings...), nil
}

func userOf(namespace, account string) string {
	return "system:serviceaccount:" + namespace + ":" + account
}
