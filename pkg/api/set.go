package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Kinds that choose some of several clusters.
const (
	KindClusterSet Kind = "ClusterSet"
	KindSet        Kind = "Set"
)

// Reasons of a set's Ready condition.
const (
	// ReasonChosen says that the set has all the clusters that it wants, and that none of them is down.
	ReasonChosen = "Chosen"
	// ReasonTooFewClusters says that too few candidates answer to fill the set.
	ReasonTooFewClusters = "TooFewClusters"
	// ReasonFailingOver says that a chosen cluster is down, and that the other candidates are being probed.
	ReasonFailingOver = "FailingOver"
	// ReasonNoReplacement says that a chosen cluster is down, and that no other candidate answers.
	ReasonNoReplacement = "NoReplacement"
	// ReasonMostSilent says that most candidates have stopped answering together, so that the fault may be Tender's own.
	ReasonMostSilent = "MostSilent"
	// ReasonNeverReached says that a cluster which Sveltos chose is not registered, or has never answered Tender.
	ReasonNeverReached = "NeverReached"
)

// ReasonSetMissing is why a profile or a trigger is not Ready while a set that it names does not exist.
const ReasonSetMissing = "SetMissing"

// Set is a ClusterSet or a namespaced Set: it chooses some of its candidates, and replaces a chosen cluster that is down.
type Set struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   SetSpec   `json:"spec"`
	Status SetStatus `json:"status,omitzero"`
}

// SetSpec names the candidates, and says how many to choose.
type SetSpec struct {
	ClusterSelector *metav1.LabelSelector    `json:"clusterSelector,omitempty"`
	ClusterRefs     []corev1.ObjectReference `json:"clusterRefs,omitempty"`
	// MaxReplicas is how many clusters to choose. The default, 0, chooses none.
	MaxReplicas int `json:"maxReplicas,omitempty"`
}

// SetStatus says what a set has chosen.
type SetStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// MatchingClusterRefs has all the candidates, those that are down included.
	MatchingClusterRefs []corev1.ObjectReference `json:"matchingClusterRefs,omitempty"`
	SelectedClusterRefs []corev1.ObjectReference `json:"selectedClusterRefs,omitempty"`
	Conditions          []metav1.Condition       `json:"conditions,omitempty"`
}

// IsSet reports whether the kind is ClusterSet or Set.
func (k Kind) IsSet() bool { return k == KindClusterSet || k == KindSet }

// Chosen lists the clusters of SelectedClusterRefs.
func (s *Set) Chosen() []Key {
	keys := make([]Key, len(s.Status.SelectedClusterRefs))
	for i, ref := range s.Status.SelectedClusterRefs {
		keys[i] = Key{Kind: Kind(ref.Kind), Namespace: ref.Namespace, Name: ref.Name}
	}
	return keys
}

// ClusterReferences is how a status lists clusters.
func ClusterReferences(clusters []Key) (refs []corev1.ObjectReference) {
	for _, key := range clusters {
		refs = append(refs, corev1.ObjectReference{APIVersion: key.Kind.APIVersion(), Kind: string(key.Kind), Namespace: key.Namespace, Name: key.Name})
	}
	return refs
}

// SetsOf lists the sets that a profile or a trigger names. Any other object names none.
func SetsOf(o Object) (sets []Key) {
	var names []string
	switch o := o.(type) {
	case *Profile:
		names = o.Spec.SetRefs
	case *EventTrigger:
		names = o.Spec.ClusterSetRefs
	}
	kind := KindClusterSet
	if o.GetNamespace() != "" {
		kind = KindSet
	}
	for _, name := range names {
		sets = append(sets, Key{Kind: kind, Namespace: o.GetNamespace(), Name: name})
	}
	return sets
}
