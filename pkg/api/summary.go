package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterSummary is the status of one profile on one cluster.
type ClusterSummary struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   ClusterSummarySpec   `json:"spec,omitzero"`
	Status ClusterSummaryStatus `json:"status,omitzero"`
}

// ClusterSummarySpec names the pair. ClusterProfileSpec is empty once the profile is deleted.
type ClusterSummarySpec struct {
	ClusterNamespace   string      `json:"clusterNamespace"`
	ClusterName        string      `json:"clusterName"`
	ClusterType        string      `json:"clusterType"`
	Profile            Key         `json:"profile"`
	ClusterProfileSpec ProfileSpec `json:"clusterProfileSpec,omitzero"`
}

// ConditionReady is the type of the condition that says whether all that is wanted is done.
const ConditionReady = "Ready"

// ClusterSummaryStatus has Sveltos's fields, and a state for every unit.
type ClusterSummaryStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// State is that of the worst unit.
	State                   State                `json:"state"`
	Units                   []UnitStatus         `json:"units,omitempty"`
	Conditions              []metav1.Condition   `json:"conditions,omitempty"`
	Dependencies            string               `json:"dependencies,omitempty"`
	FeatureSummaries        []FeatureSummary     `json:"featureSummaries,omitempty"`
	DeployedGVKs            []FeatureKinds       `json:"deployedGVKs,omitempty"`
	HelmReleaseSummaries    []HelmReleaseSummary `json:"helmReleaseSummaries,omitempty"`
	NextReconcileTime       metav1.Time          `json:"nextReconcileTime,omitzero"`
	ReconciliationSuspended bool                 `json:"reconciliationSuspended,omitempty"`
	SuspensionReason        string               `json:"suspensionReason,omitempty"`
}

// State is where a unit stands.
type State string

// The states of a unit.
const (
	StatePending      State = "Pending"
	StateBlocked      State = "Blocked"
	StateProvisioning State = "Provisioning"
	StateProvisioned  State = "Provisioned"
	StateFailed       State = "Failed"
	StateConflict     State = "Conflict"
	StateRemoving     State = "Removing"
	StateRemoved      State = "Removed"
)

// UnitStatus is the status of one Helm release, policyRefs entry, kustomizationRefs entry or list of checks.
type UnitStatus struct {
	Feature Feature `json:"feature"`
	Name    string  `json:"name"`
	State   State   `json:"state"`
	Message string  `json:"message,omitempty"`
	// Revision is the Helm release's revision.
	Revision int `json:"revision,omitempty"`
	// Attempts counts the failures in a row.
	Attempts           int         `json:"attempts,omitempty"`
	NextRetryTime      metav1.Time `json:"nextRetryTime,omitzero"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
	Drift              Drift       `json:"drift,omitzero"`
	// Health says whether the unit's objects are ready now. It is absent in DryRun, and until something is deployed.
	Health *Health `json:"health,omitempty"`
	// TraceID names the trace of the change that last gave the unit work.
	TraceID string `json:"traceID,omitempty"`
}

// Drift records the repairs of objects that somebody else changed.
type Drift struct {
	Repairs        int         `json:"repairs"`
	LastObject     string      `json:"lastObject"`
	LastRepairTime metav1.Time `json:"lastRepairTime"`
}

// FeatureStatus is the state of a whole feature, in Sveltos's words.
type FeatureStatus string

// The states of a feature.
const (
	FeatureProvisioning       FeatureStatus = "Provisioning"
	FeatureProvisioned        FeatureStatus = "Provisioned"
	FeatureFailed             FeatureStatus = "Failed"
	FeatureFailedNonRetriable FeatureStatus = "FailedNonRetriable"
	FeatureRemoving           FeatureStatus = "Removing"
)

// FeatureSummary folds the units of one feature.
type FeatureSummary struct {
	FeatureID           Feature       `json:"featureID"`
	Status              FeatureStatus `json:"status"`
	Hash                []byte        `json:"hash,omitempty"`
	FailureMessage      string        `json:"failureMessage,omitempty"`
	ConsecutiveFailures int           `json:"consecutiveFailures,omitempty"`
	LastAppliedTime     metav1.Time   `json:"lastAppliedTime,omitzero"`
	// ResourceSummaryDeployed is true while the feature's objects are watched for drift.
	ResourceSummaryDeployed bool `json:"resourceSummaryDeployed,omitempty"`
}

// FeatureKinds lists the kinds that a feature has deployed, each as Kind.version.group.
type FeatureKinds struct {
	FeatureID                Feature  `json:"featureID"`
	DeployedGroupVersionKind []string `json:"deployedGroupVersionKind"`
}

// HelmReleaseSummary is the status of one release.
type HelmReleaseSummary struct {
	ReleaseName      string `json:"releaseName"`
	ReleaseNamespace string `json:"releaseNamespace"`
	// Status is Managing or Conflict. It is about ownership, and State is about success.
	Status          string `json:"status"`
	State           State  `json:"state"`
	ConflictMessage string `json:"conflictMessage,omitempty"`
	FailureMessage  string `json:"failureMessage,omitempty"`
	ValuesHash      []byte `json:"valuesHash,omitempty"`
	ChartName       string `json:"chartName,omitempty"`
	RepositoryName  string `json:"repositoryName,omitempty"`
	RepoURL         string `json:"repoURL,omitempty"`
	ChartVersion    string `json:"chartVersion,omitempty"`
	// LatestVersion and LatestPatchVersion are set if the repository has a newer version than the one that runs. The patch
	// has the same major and minor number. LastCheckedTime is absent if nobody knows whether there is one.
	LatestVersion      string      `json:"latestVersion,omitempty"`
	LatestPatchVersion string      `json:"latestPatchVersion,omitempty"`
	LastCheckedTime    metav1.Time `json:"lastCheckedTime,omitzero"`
}
