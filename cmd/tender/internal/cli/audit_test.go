package cli

import (
	"testing"
	"time"
)

func TestParseMoment(t *testing.T) {
	now := time.Date(2030, 1, 31, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m": "2030-01-31T09:30:00Z", "1d12h": "2030-01-29T23:00:00Z", "2030-01-02": "2030-01-01T23:00:00Z",
		"2030-01-02 08:00:00": "2030-01-02T07:00:00Z", "2030-01-02T08:00:00Z": "2030-01-02T08:00:00Z", "-1h": "", "yesterday": "", "7": "",
	} {
		if got, err := parseMoment(text, now); (err != nil) != (want == "") || err == nil && got.UTC().Format(time.RFC3339) != want {
			t.Errorf("%q: got %s, %v; want %q", text, got, err, want)
		}
	}
}
