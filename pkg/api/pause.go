package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// KindPause is the kind of a Pause.
const KindPause Kind = "Pause"

// AnnotationRolledBack is on a profile from a rollback until it is next applied. It has the version's number.
const AnnotationRolledBack = "tender.dev/rolled-back-to"

// Pause stops work from starting. It is an object of its own, so no edit of a profile or a cluster ends it.
type Pause struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec PauseSpec `json:"spec"`
}

// PauseSpec says what is paused, by whom and why.
type PauseSpec struct {
	Scope
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Scope is a profile, a cluster, or a profile on a cluster. With neither, it is the whole fleet.
type Scope struct {
	Profile Key `json:"profile,omitzero"`
	Cluster Key `json:"cluster,omitzero"`
}

// Covers reports whether a profile on a cluster is within the scope.
func (s Scope) Covers(profile, cluster Key) bool {
	return (s.Profile == Key{} || s.Profile == profile) && (s.Cluster == Key{} || s.Cluster == cluster)
}

// String is the form for messages.
func (s Scope) String() string {
	switch {
	case s == Scope{}:
		return "the fleet"
	case s.Cluster == Key{}:
		return s.Profile.String()
	case s.Profile == Key{}:
		return s.Cluster.String()
	}
	return s.Profile.String() + " on " + s.Cluster.String()
}
