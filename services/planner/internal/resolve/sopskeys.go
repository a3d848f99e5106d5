package resolve

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/agekey"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
)

// anySOPSKey stands for all the stored keys among the things that results are made from.
var anySOPSKey = api.Key{Kind: "SOPSKeys"}

// sopsKeys has the identities in each Secret that holds some. It is nil until they are first asked for.
type sopsKeys map[api.Key]agekey.Ring

// keysFor returns the identities in one owner's Secrets of a namespace, or with "" of all. With any other's key, a tenant
// could decrypt text that it has copied.
func (r *Resolver) keysFor(owner api.Tenant, namespace string) Keys {
	if r.sopsKeys == nil {
		r.sopsKeys = sopsKeys{}
		for key := range r.stored.All(api.KindSecret) {
			r.sopsKeys.changeWith(r.stored, key)
		}
	}
	keys := Keys{Ring: agekey.Ring{}, Namespace: namespace, Tenant: owner}
	for secret, ring := range r.sopsKeys {
		if (namespace == "" || secret.Namespace == namespace) && tenancy.Owner(r.stored, secret) == owner {
			maps.Copy(keys.Ring, ring)
		}
	}
	return keys
}

// SOPSKeysOf returns the identities that open a FleetSync's folder. A team's has those of its namespace only if its profiles
// would have them too. Otherwise it could copy another repository's encrypted file, and have it stored where the team reads it.
func (r *Resolver) SOPSKeysOf(sync *api.FleetSync) Keys {
	if !sync.Spec.Tenant.IsZero() {
		return r.keysFor(sync.Spec.Tenant, "")
	}
	keys := r.keysFor(api.Tenant{}, sync.Namespace)
	if !readsSecretsOf(sync.Spec.Objects, sync.Namespace) {
		keys.Secret = sync.Name + "-sops"
		keys.Ring = r.sopsKeys[sync.Secret(corev1.LocalObjectReference{Name: keys.Secret})]
	}
	return keys
}

// readsSecretsOf reports whether a grant, which may be nil, allows a profile that can read a namespace's Secrets.
func readsSecretsOf(grant *api.ObjectGrant, namespace string) bool {
	return grant == nil || slices.Contains(grant.Kinds, api.KindClusterProfile) ||
		slices.Contains(grant.Kinds, api.KindProfile) && slices.Contains(grant.Namespaces, namespace)
}

// changeWith takes in the change of an object, and reports whether that object has held keys or holds them now.
func (k sopsKeys) changeWith(stored *catalog.Catalog, key api.Key) bool {
	if k == nil || key.Kind != api.KindSecret {
		return false
	}
	_, held := k[key]
	delete(k, key)
	secret := catalog.Lookup[*corev1.Secret](stored, key)
	if secret == nil || !api.HoldsSOPSKeys(secret) {
		return held
	}
	k[key] = agekey.InSecret(secret)
	return true
}
