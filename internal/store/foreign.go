package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// ForeignEvent makes the message that stores an event from a user's own NATS server. It is stored with an admin's rights,
// so an event of one of Tender's own types is refused. The verdict is nil unless the event is refused.
func ForeignEvent(raw *nats.Msg, subscription string) (bus.Message, *contract.Verdict) {
	var e *event.Event
	refuse := func(refusal contract.Refusal, format string, args ...any) (bus.Message, *contract.Verdict) {
		verdict := &contract.Verdict{Refusal: refusal, Problems: []contract.Problem{{Message: fmt.Sprintf("%.500s", fmt.Sprintf(format, args...))}}}
		if refusal != contract.Malformed {
			verdict.Source, verdict.ID, verdict.Type = e.Source(), e.ID(), contract.Type(e.Type())
		}
		return bus.Message{}, verdict
	}
	wildcard := slices.ContainsFunc(strings.Split(raw.Subject, "."), func(token string) bool { return token == "" || token == "*" || token == ">" })
	if wildcard || len(raw.Subject) > limits.AttributeBytes {
		return refuse(contract.Malformed, "the subject is too long, or has a wildcard")
	}
	read := cloudevent.Structured
	if cloudevent.IsBinary(raw.Header) {
		read = func(data []byte) (*event.Event, error) { return cloudevent.Binary(raw.Header, data) }
	}
	e, err := read(raw.Data)
	if err != nil {
		return refuse(contract.Malformed, "%v", err)
	}
	if len(e.Data()) > limits.ForeignEventBytes {
		return refuse(contract.TooLarge, "the event has %d bytes of data, and may have %d", len(e.Data()), limits.ForeignEventBytes)
	}
	// The SDK would write data that is called JSON as it is, valid or not.
	e.DataBase64 = true
	e.SetExtension(wire.ExtensionSubscription, subscription)
	data, err := e.MarshalJSON()
	if err == nil {
		// What counts is the type that the planner will read.
		e, err = cloudevent.Structured(data)
	}
	switch {
	case err != nil:
		return refuse(contract.Malformed, "%v", err)
	case contract.Type(e.Type()).IsTenders():
		return refuse(contract.Forbidden, "%.100s is a type of Tender's own, which needs a token", e.Type())
	case len(data) > bus.LargestBody:
		return refuse(contract.TooLarge, "the event's attributes are too large")
	}
	return bus.Message{Subject: wire.ForeignEventPrefix + raw.Subject, Data: data, Header: nats.Header{"Content-Type": {event.ApplicationCloudEventsJSON}}}, nil
}
