package documents

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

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
		status := api.ResourceStatus{HealthStatus: found.Health}
		if !answer.Finding.Confidential {
			status.ObjectRef = corev1.ObjectReference{APIVersion: found.APIVersion, Kind: found.Kind, Namespace: found.Namespace, Name: found.Name}
			status.Message, status.Resource = found.Message, found.Object
		}
		r.Spec.ResourceStatuses = append(r.Spec.ResourceStatuses, status)
	}
	return r
}
