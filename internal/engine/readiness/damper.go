package readiness

import (
	"slices"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// quietPeriod is how long health must stand still before the next change counts as a first one.
const quietPeriod = 5 * time.Minute

// pace is a delay that doubles with each write.
type pace struct{ first, longest time.Duration }

var (
	ofStates = pace{500 * time.Millisecond, 30 * time.Second}
	ofWords  = pace{2 * time.Second, quietPeriod}
)

// Damper spaces out the writes of one unit's health. The zero value is ready.
type Damper struct {
	states, words delay
	// differed is when the health was last seen to differ from the record.
	differed time.Time
}

type delay struct {
	due  time.Time
	last time.Duration
}

// Decide says whether to write the health now, and else when to ask again, if at all. It takes a sample at the end of a
// delay. So what passes within one is never written, and what flaps faster is still written now and then.
func (d *Damper) Decide(recorded, live *api.Health, now time.Time) (write bool, again time.Time) {
	sameStates, sameWords := compare(recorded, live)
	if sameWords {
		d.words = delay{last: d.words.last}
		return false, d.states.lapse(now)
	}
	if d.states.due.IsZero() && d.words.due.IsZero() && now.Sub(d.differed) > quietPeriod {
		*d = Damper{}
	}
	d.differed = now
	waiting, p := &d.states, ofStates
	if sameStates {
		waiting, p, again = &d.words, ofWords, d.states.lapse(now)
	}
	wait := max(p.first, min(2*waiting.last, p.longest))
	if waiting.due.IsZero() {
		waiting.due = now.Add(wait)
	}
	if now.Before(waiting.due) {
		if again.IsZero() || waiting.due.Before(again) {
			again = waiting.due
		}
		return false, again
	}
	waiting.last, d.states.due, d.words.due = wait, time.Time{}, time.Time{}
	return true, time.Time{}
}

// lapse ends a delay that is over with nothing to write, and else returns its end.
func (d *delay) lapse(now time.Time) time.Time {
	if !now.Before(d.due) {
		d.due = time.Time{}
	}
	return d.due
}

func compare(a, b *api.Health) (sameStates, sameWords bool) {
	if a == nil || b == nil {
		return a == b, a == b
	}
	sameStates = a.Ready == b.Ready && slices.EqualFunc(a.Unready, b.Unready, func(x, y api.ObjectHealth) bool {
		x.Message = y.Message
		return x == y
	})
	return sameStates, sameStates && slices.Equal(a.Unready, b.Unready)
}
