package record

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

// history lists a unit's last conclusions, once its outcome has gone from before to after. A first success is listed only
// when another state follows it. So most units, which succeed once and stay so, store no history.
func history(before, after *wire.Outcome) []api.Conclusion {
	past := before.History
	if len(past) == 0 && before.State == api.StateProvisioned && concluded(before) {
		past = []api.Conclusion{conclusionOf(before)}
	}
	if !concluded(after) || len(past) == 0 && after.State == api.StateProvisioned {
		return past
	}
	latest := conclusionOf(after)
	if len(past) > 0 {
		last := past[0]
		if last.State == latest.State && last.Message == latest.Message && last.Change == latest.Change && last.Revision == latest.Revision {
			latest.Repeats, past = last.Repeats+1, past[1:]
		}
	}
	return append([]api.Conclusion{latest}, past[:min(len(past), keptConclusions-1)]...)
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
