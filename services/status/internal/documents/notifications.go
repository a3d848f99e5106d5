package documents

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
	"github.com/tenderfleet/tender/services/status/internal/notify/delivery"
)

// notificationSummaries are the same for every cluster, since one message tells of many. A notification that is in order
// and has had nothing to send has none.
func notificationSummaries(f fold.View, check *api.ClusterHealthCheck) (summaries []api.NotificationSummary) {
	for _, target := range delivery.OfHealthCheck(&f.Desired.Catalog, check) {
		summary := api.NotificationSummary{Name: target.Notification.Name, Status: api.NotificationFailed}
		switch state, unfit := f.Sinks[target.Name], target.Check(); {
		case unfit != nil:
			summary.FailureMessage = unfit.Error()
		case state == nil || state.UID != check.UID:
			continue
		case state.Status.Failures > 0 || state.Missed:
			summary.FailureMessage = state.Status.LastError
		case state.Status.Delivered > 0:
			summary.Status = api.NotificationDelivered
		default:
			continue
		}
		summaries = append(summaries, summary)
	}
	return summaries
}

// undelivered has a condition about the first notification that fails, if one does. It shows even while no cluster matches.
func undelivered(check *api.ClusterHealthCheck, summaries []api.NotificationSummary, generation int64) []metav1.Condition {
	for _, summary := range summaries {
		if summary.Status == api.NotificationFailed {
			return []metav1.Condition{{
				Type: "Notified", Status: metav1.ConditionFalse, Reason: string(summary.Status), Message: summary.Name + ": " + summary.FailureMessage,
				ObservedGeneration: generation, LastTransitionTime: check.CreationTimestamp,
			}}
		}
	}
	return nil
}
