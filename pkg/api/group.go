package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterGroup sums up the clusters of its namespace that a selector matches, in Rancher Fleet's format.
type ClusterGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   ClusterGroupSpec   `json:"spec"`
	Status ClusterGroupStatus `json:"status,omitzero"`
}

// ClusterGroupSpec picks the members.
type ClusterGroupSpec struct {
	// Selector matches no cluster if it is left out, and all if it is empty.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// ClusterGroupStatus counts a profile on a cluster as Fleet does a bundle.
type ClusterGroupStatus struct {
	ObservedGeneration   int64 `json:"observedGeneration,omitempty"`
	ClusterCount         int   `json:"clusterCount"`
	NonReadyClusterCount int   `json:"nonReadyClusterCount"`
	// NonReadyClusters has the first ten, by name.
	NonReadyClusters []string           `json:"nonReadyClusters,omitempty"`
	Summary          BundleSummary      `json:"summary"`
	ResourceCounts   ResourceCounts     `json:"resourceCounts"`
	Display          GroupDisplay       `json:"display"`
	Conditions       []metav1.Condition `json:"conditions,omitempty"`
}

// BundleState is the state of a profile on a cluster, in Fleet's words.
type BundleState string

// The states that are not ready, from the worst.
const (
	BundleErrApplied  BundleState = "ErrApplied"
	BundleWaitApplied BundleState = "WaitApplied"
	BundleOutOfSync   BundleState = "OutOfSync"
	BundlePending     BundleState = "Pending"
)

// BundleSummary counts the members' profiles by state.
type BundleSummary struct {
	DesiredReady int `json:"desiredReady"`
	Ready        int `json:"ready"`
	ErrApplied   int `json:"errApplied,omitempty"`
	WaitApplied  int `json:"waitApplied,omitempty"`
	OutOfSync    int `json:"outOfSync,omitempty"`
	Pending      int `json:"pending,omitempty"`
	// NonReadyResources lists those of the first clusters that have any, until there are ten.
	NonReadyResources []NonReadyBundle `json:"nonReadyResources,omitempty"`
}

// NonReadyBundle is a profile that is not ready on one cluster.
type NonReadyBundle struct {
	Name        string      `json:"name"`
	BundleState BundleState `json:"bundleState"`
	Message     string      `json:"message,omitempty"`
}

// ResourceCounts counts the members' objects. One is ready when its unit is Provisioned, and else waits to be applied.
// Tender does not follow their health, so the other counts are zero.
type ResourceCounts struct {
	DesiredReady int `json:"desiredReady"`
	Ready        int `json:"ready"`
	WaitApplied  int `json:"waitApplied"`
	NotReady     int `json:"notReady"`
	Modified     int `json:"modified"`
	Missing      int `json:"missing"`
	Orphaned     int `json:"orphaned"`
	Unknown      int `json:"unknown"`
}

// GroupDisplay is the status as columns show it.
type GroupDisplay struct {
	ReadyClusters string      `json:"readyClusters,omitempty"`
	ReadyBundles  string      `json:"readyBundles,omitempty"`
	State         BundleState `json:"state,omitempty"`
}
