package fleet

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/api"
)

// Reasons of a Ready condition that are no state.
const (
	reasonDryRun     = "DryRun"
	reasonUnplanned  = "Unplanned"
	reasonNoClusters = "NoClusters"
)

const messageUnplanned = "no planner has taken the last change up yet"

// verdict is a pair in a few words.
type verdict struct {
	state           api.State
	reason, message string
	// since is the last time that one of the units moved.
	since metav1.Time
}

func judge(pair *progress.Pair) verdict {
	v := verdict{state: pair.State, reason: string(pair.State), message: pair.Message}
	var worst *api.UnitStatus
	for i := range pair.Units {
		status := &pair.Units[i].Status
		v.since = later(v.since, status.LastTransitionTime)
		if worst == nil && !pair.Units[i].Finished() && status.State == pair.State {
			worst = status
		}
	}
	switch {
	case pair.Job.DryRun && pair.Done:
		v.reason, v.message = reasonDryRun, "the ClusterReport says what would be done"
	case worst == nil:
	case worst.Message == "":
		v.message = worst.Name + " is " + string(worst.State)
	default:
		v.message = worst.Name + ": " + worst.Message
	}
	return v
}

func (v verdict) conditions(observed int64, created metav1.Time) []metav1.Condition {
	status := metav1.ConditionFalse
	switch {
	case v.reason == reasonUnplanned:
		status = metav1.ConditionUnknown
	case v.state == api.StateProvisioned:
		status = metav1.ConditionTrue
	}
	return readyCondition(status, v.reason, v.message, observed, later(v.since, created))
}

// orUnplanned keeps yesterday's verdict from standing for a profile that has changed since.
func (f *Fleet) orUnplanned(v verdict, profile api.Key) verdict {
	if f.unplanned[profile] != 0 {
		v.reason, v.message = reasonUnplanned, messageUnplanned
	}
	return v
}

// failing is true during a retry too, which keeps its last error.
func failing(status api.UnitStatus) bool {
	return status.State == api.StateFailed || status.State == api.StateConflict ||
		status.Attempts > 0 && (status.State == api.StateProvisioning || status.State == api.StateRemoving)
}
