package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KindEventReport is the kind of an EventReport.
const KindEventReport Kind = "EventReport"

// ReportedCluster names the cluster that an observer's report is about.
type ReportedCluster struct {
	ClusterNamespace string `json:"clusterNamespace"`
	ClusterName      string `json:"clusterName"`
	// ClusterType is Sveltos or Capi.
	ClusterType string `json:"clusterType"`
}

// ReportPhase says whether a report is up to date.
type ReportPhase string

// The phases of a report.
const (
	// ReportWaiting says that the cluster's present answer is not known. The report has the last that was, if any.
	ReportWaiting   ReportPhase = "WaitingForDelivery"
	ReportProcessed ReportPhase = "Processed"
)

// ReportStatus is what the status of each observer's report has.
type ReportStatus struct {
	Phase ReportPhase `json:"phase,omitempty"`
	// FailureMessage says why the answer is not known.
	FailureMessage string `json:"failureMessage,omitempty"`
}

// EventReport says what an EventSource's resourceSelectors match on one cluster.
type EventReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   EventReportSpec `json:"spec"`
	Status ReportStatus    `json:"status"`
}

// EventReportSpec names the matches.
type EventReportSpec struct {
	ReportedCluster `json:",inline"`

	EventSourceName   string                   `json:"eventSourceName"`
	MatchingResources []corev1.ObjectReference `json:"matchingResources,omitempty"`
	// Resources has the collected objects, as JSON joined by "---". It is empty if any comes from a Secret, or if they are too large.
	Resources []byte `json:"resources,omitempty"`
}
