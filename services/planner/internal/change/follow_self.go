package change

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// A folder may hold its own FleetSync, repository and credentials. No commit may use that to cut itself off, or to send
// the FleetSync to another place, whose documents could send it back.

const steersItself = "cannot be changed by a commit that it selects; change it with `tender apply --force`, and commit the same in the new place"

// isFollowedBy reports whether the FleetSync needs an object to read its next commit.
func (f following) isFollowedBy(key api.Key) bool {
	if key == f.key || key == f.Sync.Source() {
		return true
	}
	if repository := f.Folder.Find(f.Sync.Source()); repository != nil {
		return slices.Contains(credentialsOf(repository.Object), key)
	}
	repository := f.stored.Get(f.Sync.Source())
	return repository != nil && slices.Contains(credentialsOf(repository.Object), key)
}

func (f following) refuseCuttingOff() {
	if own := f.Folder.Find(f.key); own != nil {
		next := own.Object.(*api.FleetSync).Spec
		if next.SourceRef != f.Sync.Spec.SourceRef {
			f.Refuse(f.key, "spec.sourceRef", steersItself)
		}
		if path.Join("/", next.Path) != path.Join("/", f.Sync.Spec.Path) {
			f.Refuse(f.key, "spec.path", steersItself)
		}
	}
	source := f.Sync.Source()
	next, old := f.put[source], f.stored.Get(source)
	if next == nil || old == nil {
		return
	}
	before := selectionOf(old.Object)
	for i, after := range selectionOf(next.Object) {
		if after != before[i] {
			f.Refuse(source, after.field, steersItself)
		}
	}
	for _, secret := range credentialsOf(next.Object) {
		if f.Current(secret) == nil {
			f.Refuse(source, "spec", "names %s, which does not exist, so no later commit could be fetched", secret)
		}
	}
}

// setting is a field of a repository's document, with the digest of its value.
type setting struct {
	field string
	value api.Digest
}

// selectionOf lists the fields that say which files a repository gives.
func selectionOf(repository api.Object) []setting {
	var common api.SourceSpec
	var own []setting
	switch repository := repository.(type) {
	case *api.GitRepository:
		spec := repository.Spec
		common, own = spec.SourceSpec, []setting{
			{"spec.ref", wire.DigestOf(spec.Ref)}, {"spec.sparseCheckout", wire.DigestOf(spec.SparseCheckout)}, {"spec.recurseSubmodules", wire.DigestOf(spec.RecurseSubmodules)},
		}
	case *api.OCIRepository:
		spec := repository.Spec
		common, own = spec.SourceSpec, []setting{{"spec.ref", wire.DigestOf(spec.Ref)}, {"spec.layerSelector", wire.DigestOf(spec.LayerSelector)}}
	}
	return append(own,
		setting{"spec.url", wire.DigestOf(common.URL)},
		setting{"spec.ignore", wire.DigestOf(common.Ignore)},
		setting{"spec.suspend", wire.DigestOf(common.Suspend)},
	)
}

func credentialsOf(repository api.Object) (secrets []api.Key) {
	var refs []*corev1.LocalObjectReference
	switch repository := repository.(type) {
	case *api.GitRepository:
		refs = append(refs, repository.Spec.SecretRef, repository.Spec.ProxySecretRef)
		if verify := repository.Spec.Verify; verify != nil {
			refs = append(refs, &verify.SecretRef)
		}
	case *api.OCIRepository:
		refs = append(refs, repository.Spec.SecretRef, repository.Spec.CertSecretRef, repository.Spec.ProxySecretRef)
		if verify := repository.Spec.Verify; verify != nil {
			refs = append(refs, verify.SecretRef, verify.TrustedRootSecretRef)
		}
	}
	for _, ref := range refs {
		if ref != nil {
			secrets = append(secrets, api.Key{Kind: api.KindSecret, Namespace: repository.GetNamespace(), Name: ref.Name})
		}
	}
	return secrets
}
