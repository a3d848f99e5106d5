package fold

import (
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/api"
)

// Reasons of a Headline that are no state.
const (
	reasonDryRun     = "DryRun"
	reasonNoClusters = "NoClusters"
)

// Headline is a pair, or a profile on all its clusters, in the few words of a Ready condition.
type Headline struct {
	State           api.State
	Reason, Message string
	// Since is the last time that a unit changed its state.
	Since metav1.Time
	// Cluster is the one that a profile's headline speaks of, if any.
	Cluster api.Key
}

// HeadlineOf speaks of the pair's worst unit.
func HeadlineOf(pair *progress.Pair) Headline {
	h := Headline{State: pair.State, Reason: string(pair.State), Message: pair.Message}
	for i := range pair.Units {
		if t := pair.Units[i].Status.LastTransitionTime; t.After(h.Since.Time) {
			h.Since = t
		}
	}
	switch worst := pair.WorstUnit(); {
	case pair.Job.DryRun && pair.Done:
		h.Reason, h.Message = reasonDryRun, "the ClusterReport says what would be done"
	case worst == nil:
	case worst.Status.Message == "":
		h.Message = worst.Status.Name + " is " + string(worst.Status.State)
	default:
		h.Message = worst.Status.Name + ": " + worst.Status.Message
	}
	return h
}

// Failing is true during a retry too, which keeps its last error.
func Failing(status *api.UnitStatus) bool {
	return status.State == api.StateFailed || status.State == api.StateConflict || status.Attempts > 0 && underWay(status)
}

func underWay(status *api.UnitStatus) bool {
	return status.State == api.StateProvisioning || status.State == api.StateRemoving
}

// Urgency orders the lines of a contract.Progress: causes come before what only waits for them.
type Urgency int

// The urgencies.
const (
	UrgencyFailure Urgency = iota
	// UrgencyNote is for a line about the planner or a whole cluster, which is always a cause.
	UrgencyNote
	UrgencyWork
	UrgencyBlocked
	UrgencyPending
	// Obstructed is for a unit that waits only for the cluster's Obstacle. It gets no line, since a note stands for it.
	Obstructed
	// Urgencies is the number of urgencies whose units get lines.
	Urgencies = Obstructed
)

// Outstanding yields the units of a cluster's pair that are not finished. If the pair has no such unit and is not done,
// it yields a status with no name, which speaks for the pair.
func Outstanding(c *Cluster, pair *progress.Pair) iter.Seq2[Urgency, *api.UnitStatus] {
	return func(yield func(Urgency, *api.UnitStatus) bool) {
		if pair.Done {
			return
		}
		obstacle, some := c.Obstacle(), false
		for i := range pair.Units {
			if u := &pair.Units[i]; !u.Finished() {
				some = true
				if !yield(urgencyOf(&u.Status, obstacle), &u.Status) {
					return
				}
			}
		}
		if !some {
			status := &api.UnitStatus{State: pair.State, Message: pair.Message}
			yield(urgencyOf(status, obstacle), status)
		}
	}
}

func urgencyOf(status *api.UnitStatus, obstacle string) Urgency {
	switch {
	case obstacle != "" && status.Message == obstacle:
		return Obstructed
	case Failing(status):
		return UrgencyFailure
	case underWay(status):
		return UrgencyWork
	case status.State == api.StateBlocked:
		return UrgencyBlocked
	}
	return UrgencyPending
}
