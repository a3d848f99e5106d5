package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Kinds that judge the objects on clusters, and their report.
const (
	KindHealthCheck        Kind = "HealthCheck"
	KindClusterHealthCheck Kind = "ClusterHealthCheck"
	KindHealthCheckReport  Kind = "HealthCheckReport"
)

// HealthCheck says how to judge objects. It runs on the clusters of the ClusterHealthChecks that name it.
type HealthCheck struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec HealthCheckSpec `json:"spec"`
}

// HealthCheckSpec has a script judge what the selectors pick.
type HealthCheckSpec struct {
	ResourceSelectors []ResourceSelector `json:"resourceSelectors"`
	EvaluateHealth    string             `json:"evaluateHealth"`
	// CollectResources puts each object that the script returns into the report.
	CollectResources bool `json:"collectResources,omitempty"`
	// EvaluateIndependently, true by default, lets the script get the objects in batches.
	EvaluateIndependently *bool `json:"evaluateIndependently,omitempty"`
}

// HealthStatus is a script's verdict on an object. All but Healthy count as failing.
type HealthStatus string

// The verdicts.
const (
	StatusHealthy     HealthStatus = "Healthy"
	StatusProgressing HealthStatus = "Progressing"
	StatusDegraded    HealthStatus = "Degraded"
	StatusSuspended   HealthStatus = "Suspended"
)

// HealthCheckReport says what a HealthCheck finds on one cluster.
type HealthCheckReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   HealthCheckReportSpec `json:"spec"`
	Status ReportStatus          `json:"status"`
}

// HealthCheckReportSpec has the entries that the script has returned.
type HealthCheckReportSpec struct {
	ReportedCluster `json:",inline"`

	HealthCheckName  string           `json:"healthCheckName"`
	ResourceStatuses []ResourceStatus `json:"resourceStatuses,omitempty"`
}

// ResourceStatus is the verdict on one object.
type ResourceStatus struct {
	ObjectRef    corev1.ObjectReference `json:"objectRef"`
	HealthStatus HealthStatus           `json:"healthStatus"`
	Message      string                 `json:"message,omitempty"`
	// Resource is the object as JSON, with collectResources.
	Resource []byte `json:"resource,omitempty"`
}

// ClusterHealthCheck joins clusters, checks and notifications. It holds up no deployment.
type ClusterHealthCheck struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   ClusterHealthCheckSpec   `json:"spec"`
	Status ClusterHealthCheckStatus `json:"status,omitzero"`
}

// ClusterHealthCheckSpec says what to check where, and whom to tell.
type ClusterHealthCheckSpec struct {
	// ClusterSelector picks no cluster if it is empty.
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`
	LivenessChecks  []LivenessCheck       `json:"livenessChecks"`
	Notifications   []Notification        `json:"notifications"`
}

// LivenessCheck is one check of a ClusterHealthCheck.
type LivenessCheck struct {
	Name string       `json:"name"`
	Type LivenessType `json:"type"`
	// LivenessSourceRef names the HealthCheck. Only its name is read.
	LivenessSourceRef *corev1.ObjectReference `json:"livenessSourceRef,omitempty"`
}

// LivenessType says what a LivenessCheck looks at.
type LivenessType string

// The types of check.
const (
	LivenessAddons      LivenessType = "Addons"
	LivenessHealthCheck LivenessType = "HealthCheck"
)

// Notification is somewhere to tell of a ClusterHealthCheck's verdicts.
type Notification struct {
	Name string           `json:"name"`
	Type NotificationType `json:"type"`
	// NotificationRef names the Secret with the service's settings. A KubernetesEvent needs none.
	NotificationRef *corev1.ObjectReference `json:"notificationRef,omitempty"`
}

// NotificationType names a service.
type NotificationType string

// The types of notification.
const (
	NotifyKubernetesEvent NotificationType = "KubernetesEvent"
	NotifySlack           NotificationType = "Slack"
	NotifyWebex           NotificationType = "Webex"
	NotifyDiscord         NotificationType = "Discord"
	NotifyTeams           NotificationType = "Teams"
	NotifyTelegram        NotificationType = "Telegram"
	NotifySMTP            NotificationType = "SMTP"
)

// ReasonNotKnown is that of a ClusterHealthCheck that fails on no cluster, and is not known to pass on all.
const ReasonNotKnown = "NotKnown"

// ClusterHealthCheckStatus counts all its clusters. In a large fleet it lists only some, with the worst first.
type ClusterHealthCheckStatus struct {
	ObservedGeneration int64                    `json:"observedGeneration,omitempty"`
	MatchingClusters   []corev1.ObjectReference `json:"matchingClusters,omitempty"`
	ClusterConditions  []ClusterCondition       `json:"clusterCondition,omitempty"`
	// Passing, Failing and Unknown count the clusters.
	Passing    int                `json:"passing"`
	Failing    int                `json:"failing"`
	Unknown    int                `json:"unknown"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ClusterCondition has the verdicts of one cluster.
type ClusterCondition struct {
	// ClusterInfo says whether the HealthChecks can be judged there.
	ClusterInfo           SourceClusterInfo     `json:"clusterInfo"`
	Conditions            []LivenessCondition   `json:"conditions,omitempty"`
	NotificationSummaries []NotificationSummary `json:"notificationSummaries,omitempty"`
}

// LivenessCondition is the verdict of one LivenessCheck.
type LivenessCondition struct {
	Name string `json:"name"`
	// Type is the check's type and name, joined by a colon.
	Type   string                 `json:"type"`
	Status metav1.ConditionStatus `json:"status"`
	// Severity is Warning for a check that fails.
	Severity           string      `json:"severity,omitempty"`
	Message            string      `json:"message,omitempty"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
}

// NotificationSummary says whether a Notification has got its last message.
type NotificationSummary struct {
	Name           string             `json:"name"`
	Status         NotificationStatus `json:"status"`
	FailureMessage string             `json:"failureMessage,omitempty"`
}

// NotificationStatus is how a delivery has ended.
type NotificationStatus string

// The ends of a delivery.
const (
	NotificationDelivered NotificationStatus = "Delivered"
	NotificationFailed    NotificationStatus = "FailedToDeliver"
)
