package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Profile is a ClusterProfile or a namespaced Profile: add-ons, and the clusters that get them.
type Profile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   ProfileSpec   `json:"spec"`
	Status ProfileStatus `json:"status,omitzero"`
}

// ProfileSpec says what a profile deploys, and where. A field left out has Sveltos's default.
type ProfileSpec struct {
	ClusterSelector        *metav1.LabelSelector    `json:"clusterSelector,omitempty"`
	ClusterRefs            []corev1.ObjectReference `json:"clusterRefs,omitempty"`
	SetRefs                []string                 `json:"setRefs,omitempty"`
	SyncMode               SyncMode                 `json:"syncMode,omitempty"`
	Tier                   *int32                   `json:"tier,omitempty"`
	ContinueOnConflict     bool                     `json:"continueOnConflict,omitempty"`
	ContinueOnError        bool                     `json:"continueOnError,omitempty"`
	MaxUpdate              *intstr.IntOrString      `json:"maxUpdate,omitempty"`
	MaxConsecutiveFailures uint32                   `json:"maxConsecutiveFailures,omitempty"`
	StopMatchingBehavior   StopMatchingBehavior     `json:"stopMatchingBehavior,omitempty"`
	Reloader               bool                     `json:"reloader,omitempty"`
	DependsOn              []string                 `json:"dependsOn,omitempty"`
	TemplateResourceRefs   []TemplateResourceRef    `json:"templateResourceRefs,omitempty"`
	HelmCharts             []HelmChart              `json:"helmCharts,omitempty"`
	PolicyRefs             []PolicyRef              `json:"policyRefs,omitempty"`
	KustomizationRefs      []KustomizationRef       `json:"kustomizationRefs,omitempty"`
	PreDeployChecks        []Check                  `json:"preDeployChecks,omitempty"`
	ValidateHealths        []Check                  `json:"validateHealths,omitempty"`
	PreDeleteChecks        []Check                  `json:"preDeleteChecks,omitempty"`
	PostDeleteChecks       []Check                  `json:"postDeleteChecks,omitempty"`
	Patches                []Patch                  `json:"patches,omitempty"`
	PatchesFrom            []ValueFrom              `json:"patchesFrom,omitempty"`
	DriftExclusions        []DriftExclusion         `json:"driftExclusions,omitempty"`
	ExtraLabels            map[string]string        `json:"extraLabels,omitempty"`
	ExtraAnnotations       map[string]string        `json:"extraAnnotations,omitempty"`
}

// SyncMode says when a profile is deployed again.
type SyncMode string

// The sync modes. The default is Continuous.
const (
	SyncContinuous     SyncMode = "Continuous"
	SyncDriftDetection SyncMode = "ContinuousWithDriftDetection"
	SyncOneTime        SyncMode = "OneTime"
	SyncDryRun         SyncMode = "DryRun"
)

// StopMatchingBehavior says what becomes of add-ons when their profile leaves a cluster.
type StopMatchingBehavior string

// The stop behaviours. The default is WithdrawPolicies.
const (
	WithdrawPolicies StopMatchingBehavior = "WithdrawPolicies"
	LeavePolicies    StopMatchingBehavior = "LeavePolicies"
)

// Feature is one of the three lists of add-ons in a profile.
type Feature string

// The features.
const (
	FeatureHelm      Feature = "Helm"
	FeatureResources Feature = "Resources"
	FeatureKustomize Feature = "Kustomize"
)

// ValueFrom names a ConfigMap, a Secret or a file of a repository that holds values or patches.
type ValueFrom struct {
	Kind      Kind   `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	// Path is the file in a GitRepository or OCIRepository. It may be a template over the cluster.
	Path string `json:"path,omitempty"`
	// Optional lets the ConfigMap, the Secret or the file be absent. A repository must exist and be fetched all the same.
	Optional bool `json:"optional,omitempty"`
}

// IsFile reports whether the entry names a file of a repository.
func (v ValueFrom) IsFile() bool { return v.Kind == KindGitRepository || v.Kind == KindOCIRepository }

// TemplateResourceRef offers a stored object to templates and Lua.
type TemplateResourceRef struct {
	Resource            corev1.ObjectReference `json:"resource"`
	Identifier          string                 `json:"identifier"`
	Optional            bool                   `json:"optional,omitempty"`
	IgnoreStatusChanges bool                   `json:"ignoreStatusChanges,omitempty"`
	WatchFields         []string               `json:"watchFields,omitempty"`
}

// Patch is a strategic merge patch or a JSON patch on what a profile deploys.
type Patch struct {
	Patch  string  `json:"patch"`
	Target *Target `json:"target,omitempty"`
}

// Target selects objects. Every field but the selectors is a regular expression over the whole value.
type Target struct {
	Group              string `json:"group,omitempty"`
	Version            string `json:"version,omitempty"`
	Kind               string `json:"kind,omitempty"`
	Namespace          string `json:"namespace,omitempty"`
	Name               string `json:"name,omitempty"`
	LabelSelector      string `json:"labelSelector,omitempty"`
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// DriftExclusion lists fields, as JSON pointers, that others may change.
type DriftExclusion struct {
	Paths  []string `json:"paths"`
	Target *Target  `json:"target,omitempty"`
}

// ProfileStatus says where a profile is wanted and how far it has come.
type ProfileStatus struct {
	ObservedGeneration      int64                    `json:"observedGeneration,omitempty"`
	MatchingClusters        []corev1.ObjectReference `json:"matchingClusters,omitempty"`
	Clusters                Counts                   `json:"clusters"`
	ReconciliationSuspended bool                     `json:"reconciliationSuspended,omitempty"`
	SuspensionReason        string                   `json:"suspensionReason,omitempty"`
	Conditions              []metav1.Condition       `json:"conditions,omitempty"`
}

// Counts sorts pairs of a profile and a cluster by their worst unit. Total is the sum of the rest.
type Counts struct {
	Total        int `json:"total"`
	Provisioned  int `json:"provisioned"`
	Provisioning int `json:"provisioning"`
	Pending      int `json:"pending"`
	Blocked      int `json:"blocked"`
	Failed       int `json:"failed"`
	Conflict     int `json:"conflict"`
	Removing     int `json:"removing"`
}
