package cloudevent_test

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"github.com/tenderfleet/tender/internal/cloudevent"
)

// The gateway passes an event on in structured mode, and the planner must read the same one.
func FuzzBinarySurvivesForwarding(f *testing.F) {
	f.Add("ce-subject", "a%20b", "/source", []byte(`{"a":1}`))
	f.Add("Content-Type", "application/ld+json; charset=utf-8", "urn:a", []byte(`"text"`))
	f.Add("ce-time", "2020-01-01T00:00:00+01:00", "https://a/b?c#d", []byte{0xff})
	f.Add("ce-dataschema", "https://a/b", "s", []byte("1"))
	f.Add("ce-other", "1", "s", []byte("1"))
	f.Fuzz(func(t *testing.T, name, value, source string, data []byte) {
		e, err := cloudevent.Binary(map[string][]string{"ce-specversion": {"1.0"}, "ce-id": {"1"}, "ce-type": {"t"}, "ce-source": {source}, name: {value}}, data)
		if err != nil || len(data) == 0 {
			return
		}
		e.DataBase64 = true
		forwarded, err := e.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		got, err := cloudevent.Structured(forwarded)
		if err != nil {
			t.Fatalf("%s: %v", forwarded, err)
		}
		if got.Source() != e.Source() || got.ID() != e.ID() || got.Type() != e.Type() || utf8.ValidString(e.Subject()) && got.Subject() != e.Subject() || !bytes.Equal(got.Data(), data) {
			t.Errorf("%v became %v", e, got)
		}
	})
}
