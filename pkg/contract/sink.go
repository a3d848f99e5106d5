package contract

import (
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// AskSinkTest sends a sample message.
var AskSinkTest = Question[SinkTestQuery, SinkTest]{"sinktest", api.RoleAdmin, "Sends a sample to a sink or to a ClusterHealthCheck's notifications, and gives the answers"}

// TypeSinkTest is the type of that sample. It is never on the stream of notices.
const TypeSinkTest Type = "dev.tender.sink.test.v1"

// SinkTestQuery says where to send the sample.
type SinkTestQuery struct {
	Name string `json:"name"`
	// Kind is WebhookSink or ClusterHealthCheck. Without it, a sink of that name comes first.
	Kind api.Kind `json:"kind,omitempty"`
	// Notification picks one of a ClusterHealthCheck's notifications. Without it, all get the sample.
	Notification string `json:"notification,omitempty"`
}

// Timeout implements Slow. A service has 15 seconds to answer.
func (SinkTestQuery) Timeout() time.Duration { return 30 * time.Second }

// SinkTest answers a SinkTestQuery.
type SinkTest struct {
	Object  api.Key          `json:"object"`
	Results []SinkTestResult `json:"results"`
}

// SinkTestResult is what one service has made of the sample.
type SinkTestResult struct {
	// Notification is empty for a WebhookSink.
	Notification string `json:"notification,omitempty"`
	Format       string `json:"format"`
	// Error is empty if the service has taken the sample.
	Error string `json:"error,omitempty"`
	// Answer is the service's own text, without the credentials that were sent to it.
	Answer string `json:"answer,omitempty"`
}

// HasEffect reports whether the question on a subject does more than read. Clients never repeat such a question by
// themselves, and the gateway takes it only by POST.
func HasEffect(subject string) bool { return subject == AskSinkTest.Subject() }

// HasEffect is that of the question's subject.
func (d Description) HasEffect() bool { return HasEffect(d.Subject) }
