package fleettest

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Shop is a tenant.
var Shop = api.Tenant{Namespace: "teams", Name: "shop"}

// ObjectOf is an empty object of a tenant's.
func ObjectOf(tenant api.Tenant, key api.Key) api.Object {
	object := Object[api.Object](key)
	tenancy.Stamp(object, tenant)
	return object
}

// JobOf is Job for a tenant's profile.
func (w *World) JobOf(tenant api.Tenant, profile string, units ...string) wire.Job {
	job := w.Job(profile, units...)
	job.Tenant = tenant
	return job
}

// Giving is a RoleRequest that gives a tenant some clusters.
func Giving(tenant api.Tenant, clusters ...string) *api.RoleRequest {
	request := Object[*api.RoleRequest](api.Key{Kind: api.KindRoleRequest, Name: tenant.Name})
	request.Spec.ServiceAccountNamespace, request.Spec.ServiceAccountName = tenant.Namespace, tenant.Name
	request.Spec.ClusterSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "name", Operator: metav1.LabelSelectorOpIn, Values: clusters}}
	return request
}
