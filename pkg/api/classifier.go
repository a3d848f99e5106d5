package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Kinds that label clusters, and their reports.
const (
	KindClassifier                 Kind = "Classifier"
	KindManagementClassifier       Kind = "ManagementClusterClassifier"
	KindClassifierReport           Kind = "ClassifierReport"
	KindManagementClassifierReport Kind = "ManagementClusterClassifierReport"
)

// IsClassifier reports whether the kind is Classifier or ManagementClusterClassifier.
func (k Kind) IsClassifier() bool { return k == KindClassifier || k == KindManagementClassifier }

// ClassifierLabelsOf returns the labels of a classifier of either kind, and nil for any other object.
func ClassifierLabelsOf(object Object) []ClassifierLabel {
	switch object := object.(type) {
	case *Classifier:
		return object.Spec.ClassifierLabels
	case *ManagementClassifier:
		return object.Spec.ClassifierLabels
	}
	return nil
}

// Classifier labels clusters by their version, and by what is inside them.
type Classifier struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   ClassifierSpec   `json:"spec"`
	Status ClassifierStatus `json:"status,omitzero"`
}

// ClassifierSpec matches a cluster if all its constraints hold. With none, it matches every cluster.
type ClassifierSpec struct {
	ClassifierLabels             []ClassifierLabel           `json:"classifierLabels"`
	KubernetesVersionConstraints []VersionConstraint         `json:"kubernetesVersionConstraints,omitempty"`
	DeployedResourceConstraint   *DeployedResourceConstraint `json:"deployedResourceConstraint,omitempty"`
}

// ClassifierLabel is put on each cluster that matches.
type ClassifierLabel struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// VersionConstraint compares a cluster's version with another. A version such as 1.31 stands for all its patches.
type VersionConstraint struct {
	Version    string     `json:"version"`
	Comparison Comparison `json:"comparison"`
}

// Comparison says how a cluster's version must stand to a constraint's.
type Comparison string

// The comparisons.
const (
	VersionEqual      Comparison = "Equal"
	VersionNotEqual   Comparison = "NotEqual"
	VersionGreater    Comparison = "GreaterThan"
	VersionLess       Comparison = "LessThan"
	VersionNotLess    Comparison = "GreaterThanOrEqualTo"
	VersionNotGreater Comparison = "LessThanOrEqualTo"
)

// DeployedResourceConstraint holds if each selector finds an object.
type DeployedResourceConstraint struct {
	ResourceSelectors []ResourceSelector `json:"resourceSelectors"`
	// AggregatedClassification is Lua that judges all the objects together, in place of that rule.
	AggregatedClassification string `json:"aggregatedClassification,omitempty"`
}

// ManagementClassifier labels clusters by the objects of the management cluster.
type ManagementClassifier struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   ManagementClassifierSpec `json:"spec"`
	Status ClassifierStatus         `json:"status,omitzero"`
}

// ManagementClassifierSpec has a script name the clusters to label.
type ManagementClassifierSpec struct {
	MatchResources    []ResourceSelector `json:"matchResources"`
	ClassificationLua string             `json:"classificationLua"`
	ClassifierLabels  []ClassifierLabel  `json:"classifierLabels"`
}

// ClassifierStatus counts the clusters of a classifier of either kind. Its reports name them.
type ClassifierStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Matching counts the clusters that match, and Conflicts those of them on which a label has another owner.
	Matching  int `json:"matching"`
	Conflicts int `json:"conflicts"`
	// Unknown counts the clusters that cannot be judged now, and Stopped those on which the classifier would flap. Both keep their labels.
	Unknown        int                `json:"unknown"`
	Stopped        int                `json:"stopped"`
	FailureMessage string             `json:"failureMessage,omitempty"`
	Conditions     []metav1.Condition `json:"conditions,omitempty"`
}

// Reasons of a classifier's Ready condition.
const (
	ReasonClassified     = "Classified"
	ReasonClassifying    = "Classifying"
	ReasonVerdictUnknown = "NotKnown"
	ReasonLabelConflict  = "LabelConflict"
	ReasonFlapping       = "Flapping"
	ReasonEntriesSkipped = "EntriesSkipped"
)

// ClassifierReport says what a classifier of either kind makes of one cluster.
type ClassifierReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   ClassifierReportSpec   `json:"spec"`
	Status ClassifierReportStatus `json:"status"`
}

// ClassifierReportSpec has the last verdict that is known.
type ClassifierReportSpec struct {
	ReportedCluster `json:",inline"`

	ClassifierName string `json:"classifierName"`
	Match          bool   `json:"match"`
}

// ClassifierReportStatus says which of its labels the classifier owns on the cluster.
type ClassifierReportStatus struct {
	ReportStatus `json:",inline"`

	ManagedLabels   []string         `json:"managedLabels,omitempty"`
	UnmanagedLabels []UnmanagedLabel `json:"unmanagedLabels,omitempty"`
}

// UnmanagedLabel is one that has another owner.
type UnmanagedLabel struct {
	Key            string `json:"key"`
	FailureMessage string `json:"failureMessage,omitempty"`
}
