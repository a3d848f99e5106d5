package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GitRepository is a Git source in Flux's format, which Tender fetches itself.
type GitRepository struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   GitRepositorySpec `json:"spec"`
	Status SourceStatus      `json:"status,omitzero"`
}

// SourceSpec is what Git and OCI sources have in common.
type SourceSpec struct {
	URL       string                       `json:"url"`
	SecretRef *corev1.LocalObjectReference `json:"secretRef,omitempty"`
	Interval  *metav1.Duration             `json:"interval,omitempty"`
	Timeout   *metav1.Duration             `json:"timeout,omitempty"`
	// Ignore lists files to leave out, in the syntax of .gitignore.
	Ignore  *string `json:"ignore,omitempty"`
	Suspend bool    `json:"suspend,omitempty"`
	// Provider can only be generic.
	Provider string `json:"provider,omitempty"`
	// ProxySecretRef has a proxy under address, and its login under username and password.
	ProxySecretRef *corev1.LocalObjectReference `json:"proxySecretRef,omitempty"`
}

// GitRepositorySpec says what to fetch from Git.
type GitRepositorySpec struct {
	SourceSpec `json:",inline"`

	Ref    GitRef           `json:"ref,omitzero"`
	Verify *GitVerification `json:"verify,omitempty"`
	// SparseCheckout lists the only folders to take.
	SparseCheckout    []string `json:"sparseCheckout,omitempty"`
	RecurseSubmodules bool     `json:"recurseSubmodules,omitempty"`
}

// GitRef picks a commit. Of the fields that are set, the last one wins; with none it is the branch master.
type GitRef struct {
	Branch string `json:"branch,omitempty"`
	Tag    string `json:"tag,omitempty"`
	SemVer string `json:"semver,omitempty"`
	Name   string `json:"name,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// OCIRepository is an OCI artifact in Flux's format, which Tender fetches itself.
type OCIRepository struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   OCIRepositorySpec `json:"spec"`
	Status SourceStatus      `json:"status,omitzero"`
}

// OCIRepositorySpec says what to fetch from a registry.
type OCIRepositorySpec struct {
	SourceSpec `json:",inline"`

	Ref           OCIRef                       `json:"ref,omitzero"`
	LayerSelector OCILayerSelector             `json:"layerSelector,omitzero"`
	CertSecretRef *corev1.LocalObjectReference `json:"certSecretRef,omitempty"`
	// Insecure allows plain HTTP.
	Insecure bool             `json:"insecure,omitempty"`
	Verify   *OCIVerification `json:"verify,omitempty"`
}

// OCIRef picks an artifact: by digest, else by semver, else by tag, else the tag latest.
type OCIRef struct {
	Tag          string `json:"tag,omitempty"`
	SemVer       string `json:"semver,omitempty"`
	SemVerFilter string `json:"semverFilter,omitempty"`
	Digest       string `json:"digest,omitempty"`
}

// OCILayerSelector picks a layer by its media type; without one it is the first.
type OCILayerSelector struct {
	MediaType string `json:"mediaType,omitempty"`
	// Operation is extract or copy. Tender reads the layer's files either way.
	Operation string `json:"operation,omitempty"`
}

// SourceStatus is the result of the last fetch.
type SourceStatus struct {
	// Artifact is set if Flux has published one, which Tender then fetches in place of the source.
	Artifact   *Artifact          `json:"artifact,omitempty"`
	Revision   string             `json:"revision,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
