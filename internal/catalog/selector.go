package catalog

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// ClusterSelector reads a selector of clusters. An empty one matches none, unlike elsewhere in Kubernetes.
func ClusterSelector(written *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil || selector.Empty() {
		return labels.Nothing()
	}
	return selector
}
