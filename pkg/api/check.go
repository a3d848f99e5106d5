package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Check is a condition on a cluster that gates a deployment or a removal.
type Check struct {
	Name          string        `json:"name"`
	FeatureID     Feature       `json:"featureID"`
	Group         string        `json:"group,omitempty"`
	Version       string        `json:"version,omitempty"`
	Kind          string        `json:"kind,omitempty"`
	Namespace     string        `json:"namespace,omitempty"`
	LabelFilters  []LabelFilter `json:"labelFilters,omitempty"`
	Script        string        `json:"script,omitempty"`
	EvaluateCEL   []CELRule     `json:"evaluateCEL,omitempty"`
	MetricSource  *MetricSource `json:"metricSource,omitempty"`
	MetricQueries []MetricQuery `json:"metricQueries,omitempty"`
	JobCheck      *JobCheck     `json:"jobCheck,omitempty"`
}

// JobCheck runs a Job in the managed cluster, in place of looking at objects. It passes if the Job completes.
type JobCheck struct {
	JobRef JobRef `json:"jobRef"`
	// Timeout is the longest wait for the Job to end. The default is 5m.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// JobRef names a ConfigMap or Secret whose only key holds a Job. The name and the namespace may be templates.
type JobRef struct {
	Kind Kind `json:"kind"`
	// Namespace is the cluster's if it is empty.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// ClusterCheck is a condition on the objects of a cluster as a whole.
type ClusterCheck struct {
	Name              string             `json:"name"`
	ResourceSelectors []ResourceSelector `json:"resourceSelectors,omitempty"`
	// Condition is Lua whose evaluate gets the selected objects, and returns pass and message. An empty one passes.
	Condition string `json:"condition,omitempty"`
}

// LabelFilter narrows the objects of a check.
type LabelFilter struct {
	Key       string         `json:"key"`
	Operation LabelOperation `json:"operation"`
	Value     string         `json:"value,omitempty"`
}

// LabelOperation is how a filter compares a label.
type LabelOperation string

// The label operations.
const (
	LabelEqual       LabelOperation = "Equal"
	LabelDifferent   LabelOperation = "Different"
	LabelHas         LabelOperation = "Has"
	LabelDoesNotHave LabelOperation = "DoesNotHave"
)

// CELRule is one expression over the variable resource.
type CELRule struct {
	Name string `json:"name"`
	Rule string `json:"rule"`
}

// MetricSource is a Prometheus endpoint. Its Secret is in the managed cluster.
type MetricSource struct {
	URL       string                  `json:"url"`
	Path      string                  `json:"path,omitempty"`
	SecretRef *corev1.SecretReference `json:"secretRef,omitempty"`
}

// MetricQuery is an instant query that gives one number.
type MetricQuery struct {
	Name  string `json:"name"`
	Query string `json:"query"`
}
