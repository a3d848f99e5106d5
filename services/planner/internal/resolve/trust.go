package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/signature"
)

const (
	cosignKey  = "cosign.pub"
	keyringKey = "keyring.gpg"
	rootKey    = "trusted_root.json"
)

// chartTrust is nil for a chart that need not be signed.
func (r *resolution) chartTrust(entry api.HelmChart) (*signature.Trust, error) {
	signed := entry.SignatureVerification
	switch {
	case entry.ProvenanceVerification != nil:
		keyring, err := r.trusted(entry.ProvenanceVerification.KeyringSecretRef, keyringKey)
		return &signature.Trust{Keyrings: [][]byte{keyring}}, err
	case signed == nil:
		return nil, nil
	case signed.Provider == api.SignedWithKey:
		key, err := r.trusted(signed.SecretRef, cosignKey)
		return &signature.Trust{CosignKeys: [][]byte{key}}, err
	}
	root, err := r.trusted(signed.TrustedRootSecretRef, rootKey)
	return &signature.Trust{Root: root, Identities: signed.MatchOIDCIdentity}, err
}

// repositoryTrust is nil for a repository that need not be signed.
func (r *resolution) repositoryTrust(repository api.Object, want Want) (*signature.Trust, error) {
	switch git, oci := want.Request.Git, want.Request.OCI; {
	case git != nil && git.Verify != nil:
		return r.gitTrust(repository, git.Verify)
	case oci != nil && oci.Verify != nil:
		return r.ociTrust(repository, oci.Verify)
	}
	return nil, nil
}

func (r *resolution) gitTrust(repository api.Object, verify *api.GitVerification) (*signature.Trust, error) {
	secret, err := r.secretOf(repository, verify.SecretRef.Name)
	if err != nil {
		return nil, err
	}
	if len(secret.Data) == 0 {
		return nil, fmt.Errorf("%s has no public keys", api.KeyOf(secret))
	}
	isSSH := func(name string) bool { return strings.HasSuffix(name, ".sshpub") }
	return &signature.Trust{SSHKeys: valuesOf(secret, isSSH), Keyrings: valuesOf(secret, func(name string) bool { return !isSSH(name) })}, nil
}

func (r *resolution) ociTrust(repository api.Object, verify *api.OCIVerification) (*signature.Trust, error) {
	if verify.SecretRef == nil {
		name := cmp.Or(verify.TrustedRootSecretRef, &corev1.LocalObjectReference{}).Name
		secret, err := r.secretOf(repository, name)
		if err != nil {
			return nil, err
		}
		root, err := valueOf(secret, rootKey)
		return &signature.Trust{Root: root, Identities: verify.MatchOIDCIdentity}, err
	}
	secret, err := r.secretOf(repository, verify.SecretRef.Name)
	if err != nil {
		return nil, err
	}
	keys := valuesOf(secret, func(name string) bool { return strings.HasSuffix(name, ".pub") })
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s has no key that ends in .pub", api.KeyOf(secret))
	}
	return &signature.Trust{CosignKeys: keys}, nil
}

// trusted reads one key of a Secret.
func (r *resolution) trusted(ref *corev1.SecretReference, key string) ([]byte, error) {
	if ref == nil {
		return nil, errors.New("the verification names no Secret")
	}
	secret, err := r.secret(ref.Namespace, ref.Name)
	if err != nil {
		return nil, err
	}
	return valueOf(secret, key)
}

func valueOf(secret *corev1.Secret, key string) ([]byte, error) {
	if len(secret.Data[key]) == 0 {
		return nil, fmt.Errorf("%s has no key %s", api.KeyOf(secret), key)
	}
	return secret.Data[key], nil
}

func valuesOf(secret *corev1.Secret, wanted func(name string) bool) (values [][]byte) {
	for _, name := range slices.Sorted(maps.Keys(secret.Data)) {
		if wanted(name) {
			values = append(values, secret.Data[name])
		}
	}
	return values
}
