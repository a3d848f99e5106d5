package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Reference is what entries of policyRefs and kustomizationRefs have in common.
type Reference struct {
	Kind                  Kind           `json:"kind,omitempty"`
	Name                  string         `json:"name,omitempty"`
	Namespace             string         `json:"namespace,omitempty"`
	RemoteURL             *RemoteURL     `json:"remoteURL,omitempty"`
	Path                  string         `json:"path,omitempty"`
	DeploymentType        DeploymentType `json:"deploymentType,omitempty"`
	Optional              bool           `json:"optional,omitempty"`
	Tier                  *int32         `json:"tier,omitempty"`
	SkipNamespaceCreation bool           `json:"skipNamespaceCreation,omitempty"`
	Force                 bool           `json:"force,omitempty"`
}

// PolicyRef names a source of plain manifests.
type PolicyRef struct {
	Reference `json:",inline"`
}

// KustomizationRef names a Kustomize tree and how to build it.
type KustomizationRef struct {
	Reference `json:",inline"`

	Components      []string          `json:"components,omitempty"`
	TargetNamespace string            `json:"targetNamespace,omitempty"`
	Values          map[string]string `json:"values,omitempty"`
	ValuesFrom      []ValueFrom       `json:"valuesFrom,omitempty"`
}

// DeploymentType says which cluster gets the objects of a reference.
type DeploymentType string

// The deployment types. Remote, the default, is the cluster that the profile matched. Local is the management cluster.
const (
	DeploymentRemote DeploymentType = "Remote"
	DeploymentLocal  DeploymentType = "Local"
)

// RemoteURL is content at an HTTP or OCI address.
type RemoteURL struct {
	URL                   string                  `json:"url"`
	Interval              *metav1.Duration        `json:"interval,omitempty"`
	SecretRef             *corev1.SecretReference `json:"secretRef,omitempty"`
	Template              bool                    `json:"template,omitempty"`
	InsecureSkipTLSVerify bool                    `json:"insecureSkipTLSVerify,omitempty"`
	PlainHTTP             bool                    `json:"plainHTTP,omitempty"`
}
