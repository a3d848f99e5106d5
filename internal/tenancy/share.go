package tenancy

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
)

// clusterAPISecret is the type of the Secrets in which Cluster API keeps a cluster's kubeconfig and its authorities' keys.
const clusterAPISecret corev1.SecretType = "cluster.x-k8s.io/secret"

// Share is what one tenant has of the stored objects. The zero tenant's is everything. It holds until a RoleRequest changes.
type Share struct {
	Tenant api.Tenant

	stored Objects
	// opened are the namespaces that the tenant's RoleRequests open to it, and clusters their selectors.
	opened   []string
	clusters []labels.Selector
}

// ShareOf reads a tenant's RoleRequests.
func ShareOf(stored Objects, tenant api.Tenant) Share {
	share := Share{Tenant: tenant, stored: stored}
	if tenant.IsZero() {
		return share
	}
	for _, entry := range stored.All(api.KindRoleRequest) {
		if request := entry.Object.(*api.RoleRequest); request.Tenant() == tenant {
			share.opened = append(share.opened, admission.OpenedNamespaces(request)...)
			share.clusters = append(share.clusters, catalog.ClusterSelector(&request.Spec.ClusterSelector))
		}
	}
	return share
}

// Owns reports whether a stored object is the tenant's own.
func (s Share) Owns(key api.Key) bool {
	return s.stored.Get(key) != nil && Owner(s.stored, key) == s.Tenant
}

// HasRequest reports whether any RoleRequest names the tenant.
func (s Share) HasRequest() bool { return len(s.clusters) > 0 }

// Reaches reports whether one of the tenant's RoleRequests selects a cluster.
func (s Share) Reaches(cluster api.Object) bool {
	return s.Tenant.IsZero() || slices.ContainsFunc(s.clusters, func(selector labels.Selector) bool {
		return selector.Matches(labels.Set(cluster.GetLabels()))
	})
}

// MayRead reports whether the tenant's profiles may read an object: its own, the platform's content in its namespace, and all
// content in a namespace that is opened to it. Keys are only their owner's, and kubeconfigs the platform's.
// Clusters are a matter for Reaches.
func (s Share) MayRead(key api.Key) bool {
	switch {
	case s.Tenant.IsZero():
		return true
	case s.stored.IsKubeconfig(key):
		return false
	case s.Owns(key):
		return true
	case !IsContent(key.Kind), s.isCredential(key):
		return false
	case slices.Contains(s.opened, key.Namespace):
		return true
	}
	return key.Namespace == s.Tenant.Namespace && Owner(s.stored, key).IsZero()
}

// Borders reports whether an object is of a kind and in a namespace that the tenant reads, whoever owns it.
func (s Share) Borders(key api.Key) bool {
	return s.Tenant.IsZero() || IsContent(key.Kind) && (key.Namespace == s.Tenant.Namespace || slices.Contains(s.opened, key.Namespace))
}

// Denial says why MayRead is false. Beyond the tenant's namespaces it is the same whether or not the object exists.
func (s Share) Denial(key api.Key) string {
	why := "which is not its own"
	switch {
	case s.Borders(key):
		why = "which is another tenant's, or holds keys or a kubeconfig"
	case IsContent(key.Kind):
		why = "which is outside its namespace; an admin can open another with the annotation " + admission.AnnotationOpenNamespaces + " on its RoleRequest"
	}
	return fmt.Sprintf("tenant %s may not read %s, %s", s.Tenant, key, why)
}

// Wait says that the tenant has no RoleRequest, or is empty.
func (s Share) Wait() string {
	if s.Tenant.IsZero() || len(s.clusters) > 0 {
		return ""
	}
	return "waits for a RoleRequest for tenant " + s.Tenant.String() + ", and reaches no cluster until then"
}

// CheckChange says why the tenant may not store or delete an object, or returns nil. Of an object outside the tenant's kinds
// and namespace, it does not tell whether that exists.
func (s Share) CheckChange(key api.Key) error {
	switch {
	case s.Tenant.IsZero():
		return nil
	case key.Kind == api.KindEventRecord && s.Owns(key):
		return nil
	case key.Kind == api.KindEventRecord:
		return fmt.Errorf("is no record of a trigger of tenant %s", s.Tenant)
	case !admission.TakesTenant(key.Kind):
		return errors.New("is of a kind that only the platform may change, and no tenant")
	case s.Owns(key) && !s.stored.IsKubeconfig(key):
		return nil
	case key.Kind.Namespaced() && key.Namespace != s.Tenant.Namespace:
		return fmt.Errorf("is outside the namespace of tenant %s; put it in the namespace %s", s.Tenant, s.Tenant.Namespace)
	case s.stored.Get(key) != nil, s.stored.IsKubeconfig(key), key == api.ListenerSecret():
		return fmt.Errorf("does not belong to tenant %s, and its name is taken", s.Tenant)
	}
	return nil
}

// isCredential reports whether a Secret opens more than content: a cluster, or what SOPS has encrypted.
func (s Share) isCredential(key api.Key) bool {
	entry := s.stored.Get(key)
	if entry == nil {
		return false
	}
	secret, isSecret := entry.Object.(*corev1.Secret)
	return isSecret && (api.HoldsSOPSKeys(secret) || secret.Type == clusterAPISecret)
}

// IsContent reports whether a kind is ConfigMap, Secret, or a source.
func IsContent(kind api.Kind) bool {
	return slices.Contains([]api.Kind{api.KindConfigMap, api.KindSecret, api.KindGitRepository, api.KindOCIRepository, api.KindBucket}, kind)
}
