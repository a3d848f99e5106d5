package inbound

import (
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// However busy the management cluster is, a step waits at most this many times --settle or --settle-deletions.
const (
	maxEditWaits    = 40
	maxRemovalWaits = 5
)

// debouncer gathers steps until they stop coming.
type debouncer struct {
	edit, removal             time.Duration
	edits, removals, cleanups quietPeriod
}

// due returns the steps to send now or, with none, the time to ask again. Edits wait with removals, so that a rename is
// one change.
func (s *debouncer) due(steps []step, now time.Time) (ready []step, again time.Time) {
	due := s.edits.until(withUrgency(steps, edit), now, s.edit, maxEditWaits)
	if removals := s.removals.until(withUrgency(steps, removal), now, s.removal, maxRemovalWaits); removals.After(due) {
		due = removals
	}
	cleanups := s.cleanups.until(withUrgency(steps, cleanup), now, s.removal, maxRemovalWaits)
	if due.IsZero() {
		due = cleanups
	}
	if due.IsZero() || due.After(now) {
		return withUrgency(steps, awaited), due
	}
	s.edits, s.removals, s.cleanups = quietPeriod{}, quietPeriod{}, quietPeriod{}
	return steps, time.Time{}
}

func withUrgency(steps []step, u urgency) []step {
	return slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s.urgency != u })
}

// quietPeriod times how long some steps have stayed the same.
type quietPeriod struct {
	seen        map[api.Key]fingerprint
	first, last time.Time
}

// until is when the steps will have settled, or zero if there are none.
func (q *quietPeriod) until(steps []step, now time.Time, wait time.Duration, maxWaits int) time.Time {
	if len(steps) == 0 {
		*q = quietPeriod{}
		return time.Time{}
	}
	seen := make(map[api.Key]fingerprint, len(steps))
	for _, s := range steps {
		seen[s.key] = s.fingerprint()
	}
	if q.seen == nil {
		q.first = now
	}
	if !maps.Equal(seen, q.seen) {
		q.seen, q.last = seen, now
	}
	return q.first.Add(min(q.last.Sub(q.first)+wait, wait*time.Duration(maxWaits)))
}
