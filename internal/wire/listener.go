package wire

import (
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// ForeignEventPrefix begins the subject on which a listener stores an event. The subject on the user's own server follows.
const ForeignEventPrefix = "tender.event.heard."

// ExtensionSubscription is set by a listener to the subject that it subscribed to, which may have wildcards.
const ExtensionSubscription = "natssubscription"

// ListenersSubject holds the state of the listeners, as a message of TypeListeners.
const (
	ListenersSubject               = "tender.listeners"
	TypeListeners    contract.Type = "dev.tender.listeners.set.v1"
)

// Listeners is the state of the listeners, by name.
type Listeners struct {
	// Version is the resourceVersion of the Secret that they were started from.
	Version string                        `json:"version"`
	Items   map[string]api.ListenerStatus `json:"items,omitempty"`
}
