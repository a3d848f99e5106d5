package documents

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// mostReportBytes keeps a report's entries well within what a management cluster stores as one object.
const mostReportBytes = 1 << 20

func healthCheckReport(f fold.View, o observed) api.Object {
	answer := f.Answer(o.cluster, o.observer)
	r := &api.HealthCheckReport{
		TypeMeta: o.typeMeta, ObjectMeta: o.head, Status: reportStatus(answer),
		Spec: api.HealthCheckReportSpec{ReportedCluster: o.reportedCluster(), HealthCheckName: o.observer.Name},
	}
	if answer.Finding == nil {
		return r
	}
	for _, found := range answer.Finding.Objects {
		status := api.ResourceStatus{
			ObjectRef:    corev1.ObjectReference{APIVersion: found.APIVersion, Kind: found.Kind, Namespace: found.Namespace, Name: found.Name},
			HealthStatus: found.Health, Message: fold.PublicMessage(answer.Finding, &found),
		}
		if !answer.Finding.Confidential {
			status.Resource = found.Object
		}
		r.Spec.ResourceStatuses = append(r.Spec.ResourceStatuses, status)
	}
	var omitted string
	r.Spec.ResourceStatuses, omitted = fitted(r.Spec.ResourceStatuses)
	r.Status.FailureMessage = cmp.Or(r.Status.FailureMessage, omitted)
	return r
}

// fitted makes entries fit in a report, and says what it has left out: first the objects, then healthy entries, then others.
func fitted(entries []api.ResourceStatus) (kept []api.ResourceStatus, omitted string) {
	const advice = " to keep the report small; `tender get resources --full` has all"
	if countFitting(entries) == len(entries) {
		return entries, ""
	}
	for i := range entries {
		entries[i].Resource = nil
	}
	if countFitting(entries) == len(entries) {
		return entries, "the collected objects are left out" + advice
	}
	isHealthy := func(entry api.ResourceStatus) bool { return entry.HealthStatus == api.StatusHealthy }
	healthy := slices.DeleteFunc(slices.Clone(entries), func(entry api.ResourceStatus) bool { return !isHealthy(entry) })
	entries = append(slices.DeleteFunc(entries, isHealthy), healthy...)
	kept = entries[:countFitting(entries)]
	return kept, fmt.Sprintf("%d of %d entries, and any collected objects, are left out", len(entries)-len(kept), len(entries)) + advice
}

func countFitting(entries []api.ResourceStatus) int {
	size := 0
	for i := range entries {
		size += len(wire.Canonical(&entries[i])) + len(",")
		if size > mostReportBytes {
			return i
		}
	}
	return len(entries)
}
