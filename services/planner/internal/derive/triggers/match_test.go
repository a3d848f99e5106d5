package triggers_test

import (
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/derive/triggers"
)

func order() *event.Event {
	e := event.New()
	e.SetID("1")
	e.SetSource("shop")
	e.SetType("reorders")
	e.SetExtension(wire.ExtensionSubscription, "orders.>")
	return &e
}

func TestMatches(t *testing.T) {
	type criteria = []api.MessagingMatchCriteria
	for name, c := range map[string]struct {
		criteria criteria
		subject  string
		want     bool
	}{
		"no criteria match nothing":            {nil, "tender.event.a", false},
		"empty criteria match all":             {criteria{{}}, "tender.event.a", true},
		"patterns are not anchored":            {criteria{{CloudEventType: "order"}}, "tender.event.a", true},
		"all fields of an entry must match":    {criteria{{CloudEventType: "order", CloudEventSource: "bank"}}, "tender.event.a", false},
		"any entry will do":                    {criteria{{CloudEventSubject: "."}, {CloudEventSource: "^shop$"}}, "tender.event.a", true},
		"Tender's prefix is not matched":       {criteria{{Subject: "event"}}, "tender.event.a", false},
		"what follows the prefix is":           {criteria{{Subject: `^a\.b$`}}, "tender.event.a.b", true},
		"a listener keeps the subject":         {criteria{{Subject: `^orders\.eu$`}}, wire.ForeignEventPrefix + "orders.eu", true},
		"and its subscription, as Sveltos has": {criteria{{Subject: `^orders.>$`}}, wire.ForeignEventPrefix + "orders.eu", true},
	} {
		source := &api.EventSource{Spec: api.EventSourceSpec{MessagingMatchCriteria: c.criteria}}
		if got := triggers.Matches(source, c.subject, order()); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestKeepHoldsAnyData(t *testing.T) {
	const rest = `"id":"1","natssubscription":"orders.\u003e","source":"shop","specversion":"1.0","type":"reorders"}`
	for _, c := range []struct{ media, data, want string }{
		{"", "", ``},
		{"", "\uFEFF{\"a\": 1}\r\n", `"data":{"a":1},`},
		{"", "a: b", `"data":"a: b",`},
		{"text/plain", "12", `"data":"12","datacontenttype":"text/plain",`},
		{"application/x+json; charset=utf-8", "12", `"data":12,"datacontenttype":"application/x+json; charset=utf-8",`},
		{"", "\xff", `"data_base64":"/w==",`},
	} {
		e := order()
		e.SetDataContentType(c.media)
		e.DataEncoded = []byte(c.data)
		if kept, err := triggers.Keep(e); err != nil || string(kept.CloudEvent) != "{"+c.want+rest {
			t.Errorf("%q as %q: got %s, %v", c.data, c.media, kept.CloudEvent, err)
		}
	}
}
