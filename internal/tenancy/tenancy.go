// Package tenancy says whose a stored object is, and what a tenant may read and change. It does no I/O.
package tenancy

import (
	"fmt"
	"iter"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
)

// Objects is a catalog, or one as a change would leave it.
type Objects interface {
	Get(api.Key) *catalog.Entry
	All(...api.Kind) iter.Seq2[api.Key, *catalog.Entry]
	IsKubeconfig(secret api.Key) bool
}

// Parse reads NAMESPACE/NAME. Admission checks the two parts.
func Parse(text string) (api.Tenant, error) {
	namespace, name, _ := strings.Cut(text, "/")
	if namespace == "" || name == "" {
		return api.Tenant{}, fmt.Errorf("%q is not a tenant; write NAMESPACE/NAME, such as teams/shop", text)
	}
	return api.Tenant{Namespace: namespace, Name: name}, nil
}

// Stamp makes an object a tenant's, whatever its labels said. The zero tenant makes it the platform's.
func Stamp(object api.Object, tenant api.Tenant) {
	if tenant.IsZero() && api.TenantOf(object).IsZero() {
		return
	}
	labels := map[string]string{}
	maps.Copy(labels, object.GetLabels())
	delete(labels, api.LabelTenantNamespace)
	delete(labels, api.LabelTenantName)
	if !tenant.IsZero() {
		labels[api.LabelTenantNamespace], labels[api.LabelTenantName] = tenant.Namespace, tenant.Name
	}
	object.SetLabels(labels)
}

// Owner returns whose a stored object is. That is the zero tenant for the platform's, and for one that is not stored.
// What Tender keeps for a trigger or a promotion belongs to the owner of that.
func Owner(stored Objects, key api.Key) api.Tenant {
	entry := stored.Get(key)
	if entry == nil {
		return api.Tenant{}
	}
	switch object := entry.Object.(type) {
	case *api.EventRecord:
		return Owner(stored, api.Key{Kind: api.KindEventTrigger, Name: object.Spec.Trigger})
	case *api.PromotionRun:
		return Owner(stored, api.Key{Kind: api.KindClusterPromotion, Name: object.Name})
	case *api.PromotionRevision:
		return Owner(stored, api.Key{Kind: api.KindClusterPromotion, Name: object.Spec.Promotion})
	case *api.FleetSync:
		return object.Spec.Tenant
	case *api.Pause:
		if profile := object.Spec.Profile; profile.Kind.IsProfile() {
			return Owner(stored, profile)
		}
	}
	if !admission.TakesTenant(key.Kind) {
		return api.Tenant{}
	}
	return api.TenantOf(entry.Object)
}

// SecretFor returns a Secret, which may be nil, unless it is that of a tenant other than the owner of the object that names it.
// A tenant could otherwise supply a missing one, and so choose where that object connects and whom it trusts.
func SecretFor(owner api.Tenant, secret *corev1.Secret) *corev1.Secret {
	if secret != nil && !api.TenantOf(secret).IsZero() && api.TenantOf(secret) != owner {
		return nil
	}
	return secret
}
