package wire

import "github.com/tenderfleet/tender/pkg/api"

// KubernetesEventSubject is where the leading bridge takes a KubernetesEvent. Only the bridge can write to the management cluster.
const KubernetesEventSubject = "tender.kubernetes-event"

// LongestEventMessage is the most bytes that Kubernetes allows in the note of an Event.
const LongestEventMessage = 1024

// KubernetesEvent asks for an Event in the management cluster. An empty one asks only whether a bridge is there.
type KubernetesEvent struct {
	// ID names the Event, so that a repeated request makes no second one.
	ID      string  `json:"id,omitempty"`
	About   api.Key `json:"about,omitzero"`
	Warning bool    `json:"warning,omitempty"`
	Message string  `json:"message,omitempty"`
}
