package cli

import (
	"strings"
	"testing"
	"time"
)

func TestExpiriesAsPeopleWriteThem(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 500, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90d":                       "2030-04-01T11:00:01Z",
		"1d12h":                     "2030-01-02T23:00:01Z",
		" 90m\n":                    "2030-01-01T12:30:01Z", //nolint:gocritic // The blanks are what is tested.
		"2030-01-31":                "2030-01-31T00:00:00Z",
		"2030-01-31T18:00:00+01:00": "2030-01-31T17:00:00Z",
		"2030-01-01":                "not in the future",
		"0d":                        "not in the future",
		"-1h":                       "not in the future",
		"90":                        "such as 90d",
		"1d5":                       "such as 90d",
		"1y":                        "such as 90d",
		"2030-02-30":                "such as 90d",
		"9999999999d":               "such as 90d",
	} {
		end, err := parseExpiry(text, now)
		if err == nil && timestamp(*end) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %s", text, end, err, want)
		}
	}
}
