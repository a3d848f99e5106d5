package clock

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The image has no time zones of its own.

	"github.com/robfig/cron/v3"
)

// longestShift is more than any zone moves its clocks for daylight saving.
const longestShift = 3 * time.Hour

// Schedule is a cron expression and its time zone.
type Schedule struct {
	fields cron.Schedule
	zone   *time.Location
}

// ParseSchedule reads five fields, which are in UTC unless CRON_TZ=ZONE or TZ=ZONE comes before them. Its errors follow the
// name of a field.
func ParseSchedule(expression string) (Schedule, error) {
	s, fields := Schedule{zone: time.UTC}, strings.Fields(expression)
	if len(fields) > 0 && (strings.HasPrefix(fields[0], "CRON_TZ=") || strings.HasPrefix(fields[0], "TZ=")) {
		_, name, _ := strings.Cut(fields[0], "=")
		zone, err := LoadZone(name)
		if err != nil {
			return s, err
		}
		s.zone, fields = zone, fields[1:]
	}
	expression = strings.Join(fields, " ")
	if len(fields) != 5 || strings.ContainsAny(expression, "=@") {
		return s, errors.New(`must be a cron expression of five fields, such as "0 20 * * 5" or "CRON_TZ=Europe/Berlin 0 20 * * 5"`)
	}
	var err error
	if s.fields, err = cron.ParseStandard(expression); err != nil {
		return s, fmt.Errorf("is not a cron expression: %w", err)
	}
	if s.fields.Next(time.Unix(0, 0).UTC()).IsZero() {
		return s, errors.New("names a day that does not exist")
	}
	return s, nil
}

// Next is the first time after now, in UTC. Each time on the zone's clocks comes exactly once. The library would skip
// or repeat one when the clocks change, and a window that misses an edge is open when it should be closed.
func (s Schedule) Next(now time.Time) time.Time {
	wall := s.wallClock(now)
	if s.zone != time.UTC {
		wall = wall.Add(-longestShift)
	}
	for {
		wall = s.fields.Next(wall)
		if wall.IsZero() {
			return wall
		}
		if at := s.instant(wall); at.After(now) {
			return at.UTC()
		}
	}
}

// wallClock is what the zone's clocks show, as a time in UTC.
func (s Schedule) wallClock(at time.Time) time.Time {
	_, offset := at.In(s.zone).Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// instant is when the zone's clocks show a time, or jump over it.
func (s Schedule) instant(wall time.Time) time.Time {
	at := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, s.zone)
	start, end := at.ZoneBounds()
	switch s.wallClock(at).Compare(wall) {
	case 1:
		return start
	case -1:
		return end
	}
	return at
}
