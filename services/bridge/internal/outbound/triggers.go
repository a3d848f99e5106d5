package outbound

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// fillSupersededWrite is for a profile of Sveltos's that a trigger has taken over. It shows the status of Tender's own
// profile of its name, and goes when that goes.
func (w *world) fillSupersededWrite(next *write) {
	switch {
	case w.scope.Shared(): // A live Sveltos may still deploy it to clusters of its own.
	case w.stored.Notes[next.key].Withdrawn:
		next.remove = true
	default:
		w.showStatus(next)
	}
}

// showStatus gives a profile of Sveltos's the status of the profile that Tender has generated in its place.
func (w *world) showStatus(next *write) {
	if status := statusOf(w.status[next.key]); len(status) > 0 && readyOf(status).Status != metav1.ConditionUnknown {
		setObservedGeneration(status, next.live.GetGeneration())
		next.status = status
	}
}
