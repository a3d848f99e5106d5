package catalog

import (
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/pkg/api"
)

// Window is where a moment lies in a cluster's active window.
type Window struct {
	Open bool
	// NextPause and NextUnpause are zero for a cluster that has no window.
	NextPause, NextUnpause time.Time
}

// WindowAt needs no memory: a window is open exactly when it next closes before it next opens.
func WindowAt(window *api.ActiveWindow, now time.Time) Window {
	if window == nil {
		return Window{Open: true}
	}
	from, errFrom := clock.ParseSchedule(window.From)
	to, errTo := clock.ParseSchedule(window.To)
	if errFrom != nil || errTo != nil {
		return Window{} // Admission refuses these. Closed is the safe answer.
	}
	w := Window{NextPause: to.Next(now), NextUnpause: from.Next(now)}
	w.Open = w.NextPause.Before(w.NextUnpause)
	return w
}

// NextEdge is when the window next opens or closes.
func (w Window) NextEdge() time.Time {
	if w.Open {
		return w.NextPause
	}
	return w.NextUnpause
}
