package change

import (
	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/pkg/api"
)

// Trigger takes an event of another system's type, which was sent to a NATS subject.
func (d *Draft) Trigger(_ string, e *event.Event) {
	d.Refuse(api.Key{}, "type", "Tender has no use for an event of type %q", e.Type())
}
