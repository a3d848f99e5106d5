package wire

import (
	"time"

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

// Sink is how far delivery to a WebhookSink, or to one notification of a ClusterHealthCheck, has come.
type Sink struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
	// Through is the sequence of the last notice that is done with.
	Through uint64 `json:"through"`
	// Version names the sink's spec and Secret at the last attempt. If either has changed since, delivery is tried again at once.
	Version string                `json:"version,omitempty"`
	Status  api.WebhookSinkStatus `json:"status"`
	Gone    bool                  `json:"gone,omitempty"`
	// Since is when a notification began to get notices. A WebhookSink has none: it begins when it is created.
	Since time.Time `json:"since,omitzero"`
	// Missed says that the last notice was dropped, or has not reached every recipient.
	Missed bool `json:"missed,omitempty"`
	// Alerts are those that an Alertmanager must be told again, or has yet to be told the end of.
	Alerts []Alert `json:"alerts,omitempty"`
}

// Alert is a notice as Alertmanager knows it.
type Alert struct {
	Type contract.Type `json:"type"`
	// Notices has the notice's ID. It has several for the alert that stands for all beyond the limit.
	Notices []string `json:"notices"`
	// About is the FleetSync or promotion whose later notices end the alert. An alert about clusters has none.
	About       api.Key           `json:"about,omitzero"`
	Labels      map[string]string `json:"labels"`
	Summary     string            `json:"summary"`
	Description string            `json:"description,omitempty"`
	Link        string            `json:"link,omitempty"`
	// Clusters counts those that still have the fault.
	Clusters int       `json:"clusters,omitempty"`
	StartsAt time.Time `json:"startsAt"`
	// EndsAt is zero while the fault lasts.
	EndsAt time.Time `json:"endsAt,omitzero"`
}
