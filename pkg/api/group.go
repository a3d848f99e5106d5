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

// ConditionProcessed is the type of the condition that says whether a group's selector could be read.
const ConditionProcessed = "Processed"

// BundleState is the state of a profile on a cluster, in Fleet's words.
type BundleState string

// The states that are not ready, from the worst.
const (
	BundleErrApplied  BundleState = "ErrApplied"
	BundleWaitApplied BundleState = "WaitApplied"
	BundleOutOfSync   BundleState = "OutOfSync"
	BundlePending     BundleState = "Pending"
	BundleNotReady    BundleState = "NotReady"
)

// BundleSummary counts the members' profiles by state.
type BundleSummary struct {
	DesiredReady int `json:"desiredReady"`
	Ready        int `json:"ready"`
	ErrApplied   int `json:"errApplied,omitempty"`
	WaitApplied  int `json:"waitApplied,omitempty"`
	OutOfSync    int `json:"outOfSync,omitempty"`
	Pending      int `json:"pending,omitempty"`
	NotReady     int `json:"notReady,omitempty"`
	// NonReadyResources lists those of the first clusters that have any, until there are ten.
	NonReadyResources []NonReadyBundle `json:"nonReadyResources,omitempty"`
}

// NonReadyBundle is a profile that is not ready on one cluster.
type NonReadyBundle struct {
	Name        string      `json:"name"`
	BundleState BundleState `json:"bundleState"`
	Message     string      `json:"message,omitempty"`
	// ModifiedStatus and NonReadyStatus have the first ten objects that are missing, and that are not ready.
	ModifiedStatus []ModifiedObject `json:"modifiedStatus,omitempty"`
	NonReadyStatus []NonReadyObject `json:"nonReadyStatus,omitempty"`
}

// BundleObject names an object on a cluster.
type BundleObject struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// ModifiedObject is an object that is not as it was applied.
type ModifiedObject struct {
	BundleObject `json:",inline"`

	Missing bool `json:"missing,omitempty"`
}

// NonReadyObject is an object that is applied and not ready.
type NonReadyObject struct {
	BundleObject `json:",inline"`

	Summary ObjectSummary `json:"summary"`
}

// ObjectSummary says what an object is doing.
type ObjectSummary struct {
	State         string   `json:"state"`
	Transitioning bool     `json:"transitioning,omitempty"`
	Message       []string `json:"message,omitempty"`
}

// ResourceCounts counts objects. Those of a Provisioned unit go by their live health, and others wait to be applied.
// Orphaned ones are wanted no more, and are not among DesiredReady. Modified is zero: drift is repaired or not watched.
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
