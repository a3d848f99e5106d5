package wire

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// AllSinks filters the messages of TypeSink.
const (
	AllSinks               = "tender.sink.*"
	TypeSink contract.Type = "dev.tender.sink.set.v1"
)

// SinkSubject holds a sink's progress.
func SinkSubject(name string) string { return "tender.sink." + token(name) }

// Sink is how far delivery to a WebhookSink has come.
type Sink struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
	// Through is the sequence of the last notice that is done with.
	Through uint64 `json:"through"`
	// Version names the sink's spec and Secret at the last attempt. If either has changed since, delivery is tried again at once.
	Version string                `json:"version,omitempty"`
	Status  api.WebhookSinkStatus `json:"status"`
	Gone    bool                  `json:"gone,omitempty"`
}
