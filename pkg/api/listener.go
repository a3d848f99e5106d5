package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// KindListener is the kind of a Listener, which Tender reports.
const KindListener Kind = "Listener"

// ListenerSecret says where Tender listens for events, under a data key of the same name.
func ListenerSecret() Key {
	return Key{Kind: KindSecret, Namespace: SveltosNamespace, Name: "sveltos-nats"}
}

// Listener is Tender's connection to a user's NATS server. Its name is "nats" or "jetstream", after its part of the Secret.
type Listener struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status ListenerStatus `json:"status"`
}

// ListenerStatus says what a listener is subscribed to, and what it has dropped.
type ListenerStatus struct {
	// URL has no user or password.
	URL string `json:"url,omitempty"`
	// Subjects are those listened on. For JetStream each follows its stream's name and a colon.
	Subjects []string `json:"subjects,omitempty"`
	// Dropped counts the messages that were not handed on, since the listener began. LastDrop says why for the last.
	Dropped    int                `json:"dropped,omitempty"`
	LastDrop   string             `json:"lastDrop,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
