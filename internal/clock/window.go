package clock

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// cronWords are what a promotion's window may have in place of five fields.
var cronWords = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

// LoadZone reads a name such as Europe/Berlin. Its error follows the name of a field.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// Local would differ from one service's machine to the next.
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("has the unknown time zone %q; use a name such as Europe/Berlin", name)
	}
	return zone, nil
}

// ParseWindowEdge is ParseSchedule for the from or to of a promotion's window, which may also be a word such as @daily.
// The zone, which is UTC if empty, is for an expression that names none.
func ParseWindowEdge(expression, zone string) (Schedule, error) {
	fields := strings.Fields(expression)
	if len(fields) > 0 {
		last := &fields[len(fields)-1]
		*last = cmp.Or(cronWords[*last], *last)
	}
	if zone != "" && !strings.Contains(expression, "TZ=") {
		fields = append([]string{"CRON_TZ=" + zone}, fields...)
	}
	return ParseSchedule(strings.Join(fields, " "))
}

// WindowAt says whether a window that lasts from each from until the next to is open, and when that next changes.
// A window that cannot be read, which admission refuses, is closed for good, and has a zero edge.
func WindowAt(from, to, zone string, now time.Time) (open bool, edge time.Time) {
	opening, errFrom := ParseWindowEdge(from, zone)
	closing, errTo := ParseWindowEdge(to, zone)
	if errFrom != nil || errTo != nil {
		return false, time.Time{}
	}
	opens, closes := opening.Next(now), closing.Next(now)
	// A tie, as between @daily and @hourly at 23:30, is closed.
	if closes.Before(opens) && !closes.IsZero() {
		return true, closes
	}
	return false, opens
}
