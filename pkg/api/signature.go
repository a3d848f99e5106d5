package api

import corev1 "k8s.io/api/core/v1"

// SignatureVerification asks that a chart in a registry be signed with Cosign.
type SignatureVerification struct {
	Provider SignatureProvider `json:"provider"`
	// SecretRef has the public key under cosign.pub. It is for PublicKey.
	SecretRef *corev1.SecretReference `json:"secretRef,omitempty"`
	// MatchOIDCIdentity lists who may have signed. It is for Keyless.
	MatchOIDCIdentity []OIDCIdentity `json:"matchOIDCIdentity,omitempty"`
	// TrustedRootSecretRef has Sigstore's trust root under trusted_root.json. It is for Keyless.
	TrustedRootSecretRef *corev1.SecretReference `json:"trustedRootSecretRef,omitempty"`
}

// SignatureProvider says what vouches for a Cosign signature.
type SignatureProvider string

// The providers.
const (
	SignedWithKey SignatureProvider = "PublicKey"
	SignedKeyless SignatureProvider = "Keyless"
)

// OIDCIdentity is a signer, as two regular expressions. Each must match the whole of its text.
type OIDCIdentity struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
}

// ProvenanceVerification asks that a chart in an HTTP repository come with a signed provenance file.
type ProvenanceVerification struct {
	// KeyringSecretRef has the OpenPGP public keys under keyring.gpg.
	KeyringSecretRef *corev1.SecretReference `json:"keyringSecretRef"`
}

// GitVerification asks that a commit, its tag or both be signed.
type GitVerification struct {
	Mode GitVerificationMode `json:"mode,omitempty"`
	// SecretRef has SSH public keys under names that end in .sshpub, and OpenPGP ones under any other.
	SecretRef corev1.LocalObjectReference `json:"secretRef"`
}

// GitVerificationMode says which objects must be signed.
type GitVerificationMode string

// The modes. The default is HEAD, which Flux once spelled head.
const (
	VerifyHead       GitVerificationMode = "HEAD"
	VerifyHeadOld    GitVerificationMode = "head"
	VerifyTag        GitVerificationMode = "Tag"
	VerifyTagAndHead GitVerificationMode = "TagAndHEAD"
)

// CoversTag reports whether the tag must be signed.
func (m GitVerificationMode) CoversTag() bool { return m == VerifyTag || m == VerifyTagAndHead }

// CoversCommit reports whether the commit must be signed.
func (m GitVerificationMode) CoversCommit() bool { return m != VerifyTag }

// OCIVerification asks that an artifact be signed with Cosign.
type OCIVerification struct {
	// Provider can only be cosign.
	Provider string `json:"provider,omitempty"`
	// SecretRef has public keys under names that end in .pub. Without it the signature is keyless.
	SecretRef *corev1.LocalObjectReference `json:"secretRef,omitempty"`
	// MatchOIDCIdentity lists who may have signed without a key.
	MatchOIDCIdentity []OIDCIdentity `json:"matchOIDCIdentity,omitempty"`
	// TrustedRootSecretRef has Sigstore's trust root under trusted_root.json.
	TrustedRootSecretRef *corev1.LocalObjectReference `json:"trustedRootSecretRef,omitempty"`
}
