package contract

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

// Identity tells the holder of a token what it may do.
type Identity struct {
	// Name is empty for the root token.
	Name Sender   `json:"name,omitempty"`
	Role api.Role `json:"role"`
	// Tenant is set for the role tenant.
	Tenant  api.Tenant       `json:"tenant,omitzero"`
	Objects *api.ObjectGrant `json:"objects,omitempty"`
	// Expires is when the token ends, if it does.
	Expires *metav1.Time `json:"expires,omitempty"`
	// ClusterLabels are the label keys that a publisher may set on clusters and remove from them.
	ClusterLabels []string `json:"clusterLabels,omitempty"`
	// Person is set for a session. It is the name in the history.
	Person string `json:"person,omitempty"`
	// EventsPerSecond is left out where there is no limit.
	EventsPerSecond int `json:"eventsPerSecond,omitempty"`
}

// Failure is the body of an HTTP response that has neither an answer nor a verdict.
type Failure struct {
	Reason  Refusal `json:"reason"`
	Message string  `json:"message"`
}

// Reasons that only the gateway gives.
const (
	Unauthorized Refusal = "Unauthorized"
	Unknown      Refusal = "NotFound"
	Taken        Refusal = "Conflict"
	Unavailable  Refusal = "Unavailable"
	StoreFull    Refusal = "StoreFull"
)

// Sender is the name of the token that an event came with. It is empty for the root token and for the services,
// which may use all of NATS.
type Sender string
