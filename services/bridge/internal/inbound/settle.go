package inbound

import (
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// However busy the management cluster is, a step waits only so many settling times.
const (
	mostEditWaits    = 40
	mostRemovalWaits = 5
)

// settling gathers steps until they stop coming.
type settling struct {
	edit, removal            time.Duration
	edits, removals, choring quiet
}

// ripe returns the steps to send now or, with none, the time to ask again. Edits wait with removals, so that a rename is
// one change.
func (s *settling) ripe(steps []step, now time.Time) (ready []step, again time.Time) {
	answers, due := paced(steps, answer), s.edits.until(paced(steps, edit), now, s.edit, mostEditWaits)
	if removals := s.removals.until(paced(steps, removal), now, s.removal, mostRemovalWaits); removals.After(due) {
		due = removals
	}
	chores := s.choring.until(paced(steps, chore), now, s.removal, mostRemovalWaits)
	if due.IsZero() {
		due = chores
	}
	if due.IsZero() || due.After(now) {
		return answers, due
	}
	s.edits, s.removals, s.choring = quiet{}, quiet{}, quiet{}
	return steps, time.Time{}
}

func paced(steps []step, p pace) []step {
	return slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s.pace != p })
}

// quiet times how long some steps have stayed the same.
type quiet struct {
	seen        map[api.Key]fingerprint
	first, last time.Time
}

// until is when the steps will have settled, or zero if there are none.
func (q *quiet) until(steps []step, now time.Time, wait time.Duration, mostWaits int) time.Time {
	if len(steps) == 0 {
		*q = quiet{}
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
	return q.first.Add(min(q.last.Sub(q.first)+wait, wait*time.Duration(mostWaits)))
}
