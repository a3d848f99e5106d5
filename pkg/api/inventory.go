package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterConfiguration is the inventory of one cluster.
type ClusterConfiguration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status ClusterConfigurationStatus `json:"status"`
}

// ClusterConfigurationStatus lists what each profile has deployed.
type ClusterConfigurationStatus struct {
	ClusterProfileResources []ProfileResources `json:"clusterProfileResources,omitempty"`
	ProfileResources        []ProfileResources `json:"profileResources,omitempty"`
}

// ProfileResources is what one profile has deployed. One of its two names is set.
type ProfileResources struct {
	ClusterProfileName string             `json:"clusterProfileName,omitempty"`
	ProfileName        string             `json:"profileName,omitempty"`
	Features           []FeatureInventory `json:"Features,omitempty"`
}

// FeatureInventory is what one feature has deployed.
type FeatureInventory struct {
	FeatureID Feature    `json:"featureID"`
	Resources []Resource `json:"resources,omitempty"`
	Charts    []Chart    `json:"charts,omitempty"`
}

// Resource is an object on a managed cluster.
type Resource struct {
	Group           string         `json:"group"`
	Version         string         `json:"version"`
	Kind            string         `json:"kind"`
	Namespace       string         `json:"namespace,omitempty"`
	Name            string         `json:"name"`
	LastAppliedTime metav1.Time    `json:"lastAppliedTime,omitzero"`
	DeploymentType  DeploymentType `json:"deploymentType,omitempty"`
}

// Chart is a deployed Helm release.
type Chart struct {
	RepoURL         string      `json:"repoURL"`
	ReleaseName     string      `json:"releaseName"`
	Namespace       string      `json:"namespace"`
	ChartVersion    string      `json:"chartVersion"`
	AppVersion      string      `json:"appVersion,omitempty"`
	Icon            string      `json:"icon,omitempty"`
	LastAppliedTime metav1.Time `json:"lastAppliedTime,omitzero"`
}
