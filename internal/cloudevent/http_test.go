package cloudevent_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/cloudevent"
)

func TestHTTPHeadersAreDecodedAsTheBindingSays(t *testing.T) {
	for _, c := range []struct{ header, value, want string }{
		{"Ce-Subject", "Euro%20%e2%82%ac%20%F0%9F%98%80", "Euro € 😀"},
		{"Ce-Subject", `"a \"b\" \\ %41"`, `a "b" \ A`},
		{"Ce-Subject", "%22a%22", `"a"`},
		{"Ce-Subject", "%2541+", "%41+"},
		{"Ce-Subject", "100%", "100%"},
		{"Ce-Subject", "%C0%A0", "is not UTF-8"},
		{"Ce-Subject", "\xff", "is not UTF-8"},
		{"Ce-Source", "https%3A%2F%2Fci%2Fa%2520b", "https://ci/a%20b"},
		{"Ce-Source", "/a%25", "/a%25"},
		{"Content-Type", "text/plain; a=%41", "text/plain; a=%41"},
	} {
		header := http.Header{"Ce-Specversion": {`"1.0"`}, "Ce-Id": {"1"}, "Ce-Source": {"ci"}, "Ce-Type": {"t"}}
		header.Set(c.header, c.value)
		e, err := cloudevent.FromHTTP(header, nil)
		got := map[string]string{"Ce-Subject": e.Subject(), "Ce-Source": e.Source(), "Content-Type": e.DataContentType()}[c.header]
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.header+": "+c.want) {
			t.Errorf("%s: %s: got %q and %v, want %q", c.header, c.value, got, err, c.want)
		}
	}
}
