package notify

import (
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/pkg/contract"
)

// damper holds back one cluster's news of health until it has lasted. It lives in memory, so a new leader waits anew.
// That can delay a notice, but neither lose nor repeat one.
type damper struct {
	now   time.Time
	delay time.Duration
	// since has when each wait began. It has the waits of this look at the cluster, and before those of the last.
	since, before map[wait]time.Time
	// next is when time alone may bring news. It is zero for never.
	next time.Time
	// lost says that the cluster was out of reach or paused at the last look, and found when it was first seen again.
	lost  bool
	found time.Time
}

// wait is for one type of news about one profile or check.
type wait struct {
	kind    contract.Type
	subject string
}

// look begins a look at the cluster. A wait that the look does not ask about is broken off.
func (d *damper) look(now time.Time, delay time.Duration, lost bool) {
	if d.lost && !lost {
		d.found = now
	}
	d.now, d.delay, d.lost = now, delay, lost
	d.before, d.since, d.next = d.since, nil, time.Time{}
}

// reached reports whether a time has come, and otherwise asks for a look then.
func (d *damper) reached(due time.Time) bool {
	if !d.now.Before(due) {
		return true
	}
	d.next = clock.Sooner(d.next, due)
	return false
}

// lasted reports whether every look has asked about the wait, for as long as the delay.
func (d *damper) lasted(w wait) bool {
	since, waiting := d.before[w]
	if !waiting {
		since = d.now
	}
	if d.since == nil {
		d.since = map[wait]time.Time{}
	}
	d.since[w] = since
	return d.reached(since.Add(d.delay))
}

// current is false just after an outage, when the add-ons' health on record may still be from before it.
func (d *damper) current() bool { return d.reached(d.found.Add(d.delay)) }

// idle reports whether the damper may be forgotten.
func (d *damper) idle() bool {
	return d.since == nil && d.next.IsZero() && !d.lost && !d.now.Before(d.found.Add(d.delay))
}
