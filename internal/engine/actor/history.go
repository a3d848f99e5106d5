package actor

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	keptConclusions = 5
	// longestPastMessage is shorter than a status's, since each outcome of a failing fleet carries five.
	longestPastMessage = 300
)

// chronicle is the history of a unit that has moved on from before to after. A first success is left out for as long as
// it is the unit's state, which is for ever with most units.
func chronicle(before, after *wire.Outcome) []api.Conclusion {
	history := before.History
	if len(history) == 0 && before.State == api.StateProvisioned && concluded(before) {
		history = []api.Conclusion{conclusionOf(before)}
	}
	if !concluded(after) || len(history) == 0 && after.State == api.StateProvisioned {
		return history
	}
	latest := conclusionOf(after)
	if len(history) > 0 {
		last := history[0]
		if last.State == latest.State && last.Message == latest.Message && last.Change == latest.Change && last.Revision == latest.Revision {
			latest.Repeats, history = last.Repeats+1, history[1:]
		}
	}
	return append([]api.Conclusion{latest}, history[:min(len(history), keptConclusions-1)]...)
}

func concluded(o *wire.Outcome) bool {
	// A check that does not pass yet shows as Failed with no attempt counted and no retry ahead, and is still watched.
	failed := o.State == api.StateFailed && (o.Attempts > 0 || o.NextRetry.After(o.Time))
	return !o.Inputs.DryRun && (failed || o.State == api.StateProvisioned || o.State == api.StateConflict)
}

func conclusionOf(o *wire.Outcome) api.Conclusion {
	c := api.Conclusion{State: o.State, Message: wording.Shorten(o.Message, longestPastMessage), Change: int64(o.Change), Time: metav1.NewTime(o.Time), TraceID: o.TraceID}
	if o.Release != nil {
		c.Revision = o.Release.Revision
	}
	return c
}
