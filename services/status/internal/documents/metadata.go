package documents

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// clusterHead is the metadata that all the reported objects of a cluster share.
func clusterHead(c *fold.Cluster, key api.Key) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, CreationTimestamp: c.Object.CreationTimestamp,
		Labels: map[string]string{api.LabelClusterName: catalog.LabelValue(c.Key.Name), api.LabelClusterType: catalog.ClusterType(c.Key)},
	}
}

func pairKey(kind api.Kind, profile, cluster api.Key) api.Key {
	if kind == api.KindClusterReport {
		return catalog.ReportKey(profile, cluster)
	}
	return catalog.SummaryKey(profile, cluster)
}

// pairHead is the metadata of a ClusterSummary or ClusterReport.
func pairHead(stored *catalog.Catalog, key api.Key, c *fold.Cluster, profileKey api.Key) metav1.ObjectMeta {
	head := clusterHead(c, key)
	if profileKey.Kind == api.KindProfile {
		head.Labels[api.LabelProfileName] = catalog.LabelValue(profileKey.Name)
	} else {
		head.Labels[api.LabelClusterProfileName] = catalog.LabelValue(profileKey.Name)
	}
	if profile := catalog.Lookup[*api.Profile](stored, profileKey); profile != nil {
		head.Labels, head.Annotations = merged(profile.Labels, head.Labels), profile.Annotations
		head.Generation, head.CreationTimestamp = profile.Generation, later(head.CreationTimestamp, profile.CreationTimestamp)
		head.OwnerReferences = []metav1.OwnerReference{{APIVersion: profile.APIVersion, Kind: profile.Kind, Name: profile.Name, UID: profile.UID}}
	}
	if own := stored.Get(key); own != nil {
		head.Annotations = merged(head.Annotations, own.Object.GetAnnotations())
	}
	return head
}

func referenceTo(cluster api.Key) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: cluster.Kind.APIVersion(), Kind: string(cluster.Kind), Namespace: cluster.Namespace, Name: cluster.Name}
}

func merged(under, over map[string]string) map[string]string {
	both := make(map[string]string, len(under)+len(over))
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

func later(a, b metav1.Time) metav1.Time {
	if b.After(a.Time) {
		return b
	}
	return a
}

// observedGeneration is an object's generation once its plans are in, and zero until then.
func observedGeneration(d *fold.Desired, key api.Key, generation int64) int64 {
	if d.Unplanned[key] != 0 {
		return 0
	}
	return generation
}

// readyCondition makes the one condition that a status has.
func readyCondition(status metav1.ConditionStatus, reason, message string, generation int64, since metav1.Time) []metav1.Condition {
	return []metav1.Condition{{
		Type: api.ConditionReady, Status: status, Reason: reason, Message: message,
		ObservedGeneration: generation, LastTransitionTime: since,
	}}
}
