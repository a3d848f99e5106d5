package clock

import (
	"strings"
	"testing"
	"time"
)

func TestEachTimeComesOnceInItsZone(t *testing.T) {
	for _, c := range []struct{ name, expression, times string }{
		{"UTC by default", "0 20 * * *", "2026-01-01T19:00:00Z 2026-01-01T20:00:00Z 2026-01-02T20:00:00Z"},
		{"a zone", "CRON_TZ=Asia/Kolkata\t0 20 * * *", "2026-01-01T00:00:00Z 2026-01-01T14:30:00Z"},
		{"skipped, east of UTC", "CRON_TZ=Europe/Berlin 30 2 * * *", "2026-03-28T12:00:00Z 2026-03-29T01:00:00Z 2026-03-30T00:30:00Z"},
		{"skipped, west of UTC", "TZ=America/New_York 30 2 * * *", "2026-03-07T12:00:00Z 2026-03-08T07:00:00Z 2026-03-09T06:30:00Z"},
		{"repeated, east of UTC", "CRON_TZ=Europe/Berlin 30 2 * * *", "2026-10-25T00:45:00Z 2026-10-25T01:30:00Z 2026-10-26T01:30:00Z"},
		{"repeated, west of UTC", "TZ=America/New_York 30 1 * * *", "2026-10-31T12:00:00Z 2026-11-01T05:30:00Z 2026-11-02T06:30:00Z"},
	} {
		schedule, err := ParseSchedule(c.expression)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		times := strings.Fields(c.times)
		at, _ := time.Parse(time.RFC3339, times[0])
		for _, want := range times[1:] {
			at = schedule.Next(at)
			if got := at.Format(time.RFC3339); got != want {
				t.Errorf("%s: got %s, want %s", c.name, got, want)
			}
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for expression, want := range map[string]string{
		"":                               "five fields",
		"CRON_TZ=UTC":                    "five fields",
		"TZ=UTC TZ=UTC 0 0 * *":          "five fields",
		"CRON_TZ=Mars/Olympus 0 0 * * *": `unknown time zone "Mars/Olympus"`,
		"CRON_TZ=Local 0 0 * * *":        "unknown time zone",
		"CRON_TZ=UTC 0 0 30 2 *":         "does not exist",
	} {
		if _, err := ParseSchedule(expression); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", expression, err, want)
		}
	}
}
