package cloudevent_test

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/cloudevent"
)

const head = `"specversion":"1.0","id":"1","source":"ci","type":"t"`

func TestStructuredDataIsReadHoweverItIsWritten(t *testing.T) {
	for name, c := range map[string]struct{ message, want string }{
		"JSON":                      {`{` + head + `,"data":{"a":1}}`, `{"a":1}`},
		"data first":                {`{"data":{"a":1},` + head + `}`, `{"a":1}`},
		"a BOM and a line end":      {"\uFEFF{" + head + `,"data":{"a":1}}` + "\r\n", `{"a":1}`},
		"YAML with its type":        {`{` + head + `,"datacontenttype":"application/yaml","data":"a: 1\n"}`, "a: 1\n"},
		"YAML with no type":         {`{` + head + `,"data":"a: 1\n"}`, "a: 1\n"},
		"a type that ends in +json": {`{` + head + `,"datacontenttype":"application/ld+json; v=1","data":{"a":1}}`, `{"a":1}`},
		"base64":                    {`{` + head + `,"data_base64":"YTogMQo="}`, "a: 1\n"},
	} {
		e, err := cloudevent.Structured([]byte(c.message))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := string(cloudevent.Text(e)); got != c.want {
			t.Errorf("%s: the data is %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatIsNoEventSaysWhy(t *testing.T) {
	for message, want := range map[string]string{
		``:                      "is not JSON",
		`hello`:                 "is not JSON",
		`{` + head + `} {}`:     "is not JSON",
		`[{` + head + `}]`:      "send a batch over HTTP",
		`{"id":"1"}`:            "specversion is required",
		`{"specversion":1.0}`:   `specversion is 1.0, and must be the string "1.0"`,
		`{"specversion":"0.3"}`: `specversion is "0.3"`,
		`{"specversion":"1.0"}`: "id is required; source is required; type is required",
		`{` + head + `,"time":"9999-12-31T23:00:00-10:00"}`:            "time is outside",
		`{` + head + `,"time":"yesterday"}`:                            "yesterday",
		`{` + head + `,"datacontenttype":"a b"}`:                       "is no media type",
		`{` + head + `,"subject":"` + strings.Repeat("x", 2000) + `"}`: "subject is longer than 1024 bytes",
	} {
		if _, err := cloudevent.Structured([]byte(message)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", message, err, want)
		}
	}
}

func TestAnErrorQuotesNoData(t *testing.T) {
	_, err := cloudevent.Structured([]byte(`{` + head + `,"datacontenttype":"application/yaml","data":{"stringData":{"k":"hunter2"}}}`))
	if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "expected a string") {
		t.Errorf("got %v", err)
	}
}

func TestBinaryHeadersHaveAnyCase(t *testing.T) {
	header := map[string][]string{
		"Ce-Specversion": {"1.0"}, "CE-ID": {"a%20b"}, "ce-source": {"/ci/a%20b"}, "ce-type": {"t"}, "ce-subject": {"100%"},
		"Content-Type": {"application/yaml"}, "ce-force": {"true"}, "Nats-Msg-Id": {"x"},
	}
	e, err := cloudevent.Binary(header, []byte("a: 1"))
	if err != nil || !cloudevent.IsBinary(header) {
		t.Fatal(err)
	}
	got := strings.Join([]string{e.ID(), e.Source(), e.Subject(), e.DataContentType(), cloudevent.Extension(e, "force"), string(e.Data())}, "|")
	if want := "a b|/ci/a%20b|100%|application/yaml|true|a: 1"; got != want || len(e.Extensions()) != 1 {
		t.Errorf("got %s with %v, want %s", got, e.Extensions(), want)
	}
	header["ce-data"] = []string{"other"}
	if _, err := cloudevent.Binary(header, nil); err == nil {
		t.Error("a header may stand beside the data")
	}
	header["Content-Type"] = []string{"application/cloudevents+json"}
	if cloudevent.IsBinary(header) {
		t.Error("the content type does not decide the mode")
	}
}

func FuzzStructured(f *testing.F) {
	f.Add(`{` + head + `,"data":{"a":1},"n":1,"flag":true}`)
	f.Add(`{"datacontentencoding":1,"specversion":"0.3","specversion":"1.0"}`)
	f.Fuzz(func(t *testing.T, message string) {
		if e, err := cloudevent.Structured([]byte(message)); err == nil && (e.ID() == "" || e.SpecVersion() != "1.0") {
			t.Errorf("took %q for an event", message)
		}
	})
}
