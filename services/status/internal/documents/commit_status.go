package documents

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/commitstatus"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// syncConditions has Ready and, for a FleetSync that reports its commits, whether the Git host takes the reports.
func syncConditions(f fold.View, sync *api.FleetSync) []metav1.Condition {
	if sync.Spec.CommitStatus == nil {
		return []metav1.Condition{sync.Ready()}
	}
	reported := metav1.Condition{
		Type: api.ConditionCommitReported, Status: metav1.ConditionUnknown, Reason: "NothingSent",
		ObservedGeneration: sync.Generation, LastTransitionTime: sync.CreationTimestamp,
	}
	marks := f.Marks[api.KeyOf(sync)]
	sent := marks != nil && marks.UID == sync.UID
	if sent {
		reported.Status, reported.Reason, reported.LastTransitionTime = metav1.ConditionTrue, "Reported", metav1.NewTime(marks.Since)
	}
	if err := commitstatus.TargetOf(&f.Desired.Catalog, sync).Check(); err != nil {
		reported.Status, reported.Reason, reported.Message = metav1.ConditionFalse, "NoToken", err.Error()
	} else if sent && marks.Failure != "" {
		reported.Status, reported.Reason, reported.Message = metav1.ConditionFalse, "Failed", marks.Failure
	}
	return []metav1.Condition{sync.Ready(), reported}
}
