package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ResourceSelector picks objects of one kind on a cluster. A kind that the cluster does not serve has none.
type ResourceSelector struct {
	Group   string `json:"group,omitempty"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
	// Namespace and Name are exact. An empty one means any.
	Namespace    string                `json:"namespace,omitempty"`
	Name         string                `json:"name,omitempty"`
	LabelFilters []LabelFilter         `json:"labelFilters,omitempty"`
	Selector     *metav1.LabelSelector `json:"selector,omitempty"`
	// EvaluateCEL and Evaluate, which is Lua, narrow the objects further. One rule that is true, or the script, is enough.
	EvaluateCEL []CELRule `json:"evaluateCEL,omitempty"`
	Evaluate    string    `json:"evaluate,omitempty"`
}
