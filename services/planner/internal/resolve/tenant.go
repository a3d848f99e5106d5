package resolve

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
)

// anyRoleRequest stands for all of them among the things that results are made from.
var anyRoleRequest = api.Key{Kind: "RoleRequests"}

const deniedPrefix = "Denied"

// denied stands for an object that a result was refused. The object's own key would put its content into the profile's history.
func denied(key api.Key) api.Key {
	key.Kind = deniedPrefix + key.Kind
	return key
}

// isAboutAccess reports whether a key is anyRoleRequest, or comes from denied.
func isAboutAccess(key api.Key) bool {
	return key == anyRoleRequest || strings.HasPrefix(string(key.Kind), deniedPrefix)
}

func (r *Resolver) shareOf(tenant api.Tenant) tenancy.Share {
	if tenant.IsZero() {
		return tenancy.ShareOf(r.stored, tenant)
	}
	share, known := r.shares[tenant]
	if !known {
		share = tenancy.ShareOf(r.stored, tenant)
		r.shares[tenant] = share
	}
	return share
}

// invalidateAccess forgets the results whose right to read something may have changed with an object.
func (r *Resolver) invalidateAccess(key api.Key, dirty map[api.Key]bool) {
	if len(r.shares) == 0 {
		return
	}
	for _, m := range r.accessReaders(key) {
		m.addClusters(dirty)
		r.forget(m)
	}
	if key.Kind == api.KindRoleRequest {
		clear(r.shares)
		for observer := range r.stored.All(api.KindEventTrigger, api.KindEventRecord) {
			r.followTemplates(observer)
		}
	}
}

// accessReaders lists the tenants' results that an object bears on, though they have not read it.
func (r *Resolver) accessReaders(key api.Key) (results []*memo) {
	if key.Kind == api.KindRoleRequest {
		key = anyRoleRequest
	} else if cluster := catalog.Lookup[*api.Cluster](r.stored, key); cluster != nil {
		for m := range r.readers[cluster.KubeconfigSecret()] {
			if r.readers[anyRoleRequest][m] {
				results = append(results, m)
			}
		}
	}
	if key != anyRoleRequest {
		key = denied(key)
	}
	for m := range r.readers[key] {
		results = append(results, m)
	}
	return results
}

// checkAccess comes before every read of an object, live or pinned. Its error holds the unit even if the reference is
// optional, so that closing a namespace prunes nothing.
func (r *resolution) checkAccess(key api.Key) error {
	if r.share.MayRead(key) {
		return nil
	}
	entry := r.stored.Get(key)
	if key.Kind.IsCluster() && entry != nil && r.share.Reaches(entry.Object) {
		return nil
	}
	r.memo.reads = append(r.memo.reads, denied(key))
	// If the bridge dropped the object, it would seem free again, and be asked for again.
	if entry != nil && entry.Origin != nil && r.share.Borders(key) {
		r.memo.needs = append(r.memo.needs, key)
	}
	return redact.Errorf("%s", redact.Safe(r.share.Denial(describe(key))))
}

// screen hides a tenant's object, which may be nil, from the platform. A tenant could otherwise supply what a profile of the
// platform misses, and have it deployed with Tender's own rights.
func (r *resolution) screen(object api.Object) api.Object {
	if object != nil && r.share.Tenant.IsZero() && !api.TenantOf(object).IsZero() {
		return nil
	}
	return object
}

// secretOf returns a Secret that a repository names. The profile that reads the repository may have another owner.
func (r *resolution) secretOf(repository api.Object, name string) (*corev1.Secret, error) {
	secret, err := r.secret(repository.GetNamespace(), name)
	if err == nil && tenancy.SecretFor(api.TenantOf(repository), secret) == nil {
		return nil, redact.Errorf("%s belongs to tenant %s, and %s takes no Secret from a tenant that does not own it",
			api.KeyOf(secret), redact.Safe(api.TenantOf(secret).String()), api.KeyOf(repository))
	}
	return secret, err
}

func (r *resolution) missing(key api.Key) error {
	if owner := tenancy.Owner(r.stored, key); r.share.Tenant.IsZero() && !owner.IsZero() {
		return redact.Errorf("%s belongs to tenant %s, and the platform deploys nothing that a tenant can change", key, redact.Safe(owner.String()))
	}
	return redact.Errorf("Referenced resource: %s does not exist", describe(key).String()) // Sveltos's words.
}
