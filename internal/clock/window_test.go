package clock_test

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
)

func TestAWindowLastsFromEachFromUntilTheNextTo(t *testing.T) {
	const layout = "Mon 2006-01-02 15:04"
	for _, c := range []struct {
		name, from, to, zone, now string
		open                      bool
		edge                      string
	}{
		{"before it", "0 8 * * *", "0 15 * * *", "", "Wed 2026-07-01 07:59", false, "Wed 2026-07-01 08:00"},
		{"as it opens", "0 8 * * *", "0 15 * * *", "", "Wed 2026-07-01 08:00", true, "Wed 2026-07-01 15:00"},
		{"as it closes", "0 8 * * *", "0 15 * * *", "", "Wed 2026-07-01 15:00", false, "Thu 2026-07-02 08:00"},
		{"to comes more often", "0 8 * * 1", "0 15 * * *", "", "Wed 2026-07-01 10:00", false, "Mon 2026-07-06 08:00"},
		{"from comes more often", "0 8 * * *", "0 15 * * 5", "", "Wed 2026-07-01 10:00", true, "Fri 2026-07-03 15:00"},
		{"words", "@daily", "@hourly", "", "Wed 2026-07-01 00:30", true, "Wed 2026-07-01 01:00"},
		{"a zone", "0 8 * * *", "@daily", "Europe/Berlin", "Wed 2026-07-01 06:00", true, "Wed 2026-07-01 22:00"},
		{"an expression's own zone wins", "TZ=UTC 0 8 * * *", "@daily", "Europe/Berlin", "Wed 2026-07-01 06:00", false, "Wed 2026-07-01 08:00"},
		{"a leap day", "0 0 29 2 *", "0 0 1 3 *", "", "Wed 2026-07-01 06:00", false, "Tue 2028-02-29 00:00"},
		{"nonsense", "soon", "@daily", "", "Wed 2026-07-01 06:00", false, "Mon 0001-01-01 00:00"},
	} {
		now, err := time.Parse(layout, c.now)
		if err != nil {
			t.Fatal(err)
		}
		if open, edge := clock.WindowAt(c.from, c.to, c.zone, now); open != c.open || edge.Format(layout) != c.edge {
			t.Errorf("%s: got open %t until %s, want %t until %s", c.name, open, edge.Format(layout), c.open, c.edge)
		}
	}
}
