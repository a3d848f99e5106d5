package clock

import (
	"cmp"
	"fmt"
	"sort"
	"strings"
	"time"
)

// lookBackMinutes is how long ago an open window can have opened. It is Sveltos's limit.
const lookBackMinutes = 366 * 24 * 60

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

// WindowAt says whether a window that lasts from each from until the next to is open, and when that may next change.
// A window that cannot be read, which admission refuses, is closed for good, and has a zero edge.
func WindowAt(from, to, zone string, now time.Time) (open bool, edge time.Time) {
	opening, errFrom := ParseWindowEdge(from, zone)
	closing, errTo := ParseWindowEdge(to, zone)
	if errFrom != nil || errTo != nil {
		return false, time.Time{}
	}
	// The library only looks ahead, so search for the latest from. Either expression may fire more often than the other.
	ago := func(minutes int) time.Time { return opening.Next(now.Add(-time.Duration(minutes) * time.Minute)) }
	minutes := sort.Search(lookBackMinutes, func(minutes int) bool { return !ago(minutes).After(now) })
	if closes := closing.Next(ago(minutes)); minutes < lookBackMinutes && closes.After(now) {
		return true, closes
	}
	return false, opening.Next(now)
}
