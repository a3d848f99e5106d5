package notify

import (
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// healthWatch is what a Collector keeps for news of add-ons and checks, which time alone can bring.
type healthWatch struct {
	now time.Time
	// changed has the clusters that have had an update since the last Tick.
	changed fold.Set
	dampers map[*fold.Cluster]*damper
	// next is no later than any damper's.
	next time.Time
}

// Tick finds the news of add-ons and checks as of now. It must come before each Survey.
func (col *Collector) Tick(now time.Time) {
	w := &col.health
	w.now = now
	if !w.next.IsZero() && !now.Before(w.next) {
		w.next = time.Time{}
		for c, d := range w.dampers {
			if !d.next.IsZero() && !now.Before(d.next) {
				w.changed[c] = struct{}{}
			} else {
				w.next = clock.Sooner(w.next, d.next)
			}
		}
	}
	for c := range w.changed {
		if c.Plan == nil {
			delete(w.dampers, c)
			continue
		}
		n := col.newsOf(c)
		w.find(&n)
		for _, it := range n.items {
			col.add(c, it)
		}
	}
	w.changed = fold.Set{}
}

func (w *healthWatch) find(n *news) {
	c := n.cluster
	d := w.dampers[c]
	if d == nil {
		d = new(damper)
	}
	// A cluster that has yet to give its first answer has no health on record.
	unobserved := c.Unobserved()
	d.look(w.now, n.fleet.AlertDelay, unobserved != "" && unobserved != fold.NotAnsweredYet || c.Plan.Paused != "")
	n.findAddons(d)
	n.findChecks(d)
	w.next = clock.Sooner(w.next, d.next)
	if d.idle() {
		delete(w.dampers, c)
	} else {
		w.dampers[c] = d
	}
}
