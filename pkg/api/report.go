package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterReport says what a profile in DryRun would do to one cluster.
type ClusterReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   ClusterReportSpec   `json:"spec"`
	Status ClusterReportStatus `json:"status"`
}

// ClusterReportSpec names the pair.
type ClusterReportSpec struct {
	ClusterNamespace string `json:"clusterNamespace"`
	ClusterName      string `json:"clusterName"`
	Profile          Key    `json:"profile"`
}

// ClusterReportStatus has one entry for each release and object.
type ClusterReportStatus struct {
	ReleaseReports           []ReleaseReport  `json:"releaseReports,omitempty"`
	ResourceReports          []ResourceReport `json:"resourceReports,omitempty"`
	KustomizeResourceReports []ResourceReport `json:"kustomizeResourceReports,omitempty"`
}

// Action is what would be done to a release or an object.
type Action string

// The actions. Install, Upgrade and Update Values are for releases; Create and Update are for objects.
const (
	ActionNone         Action = "No Action"
	ActionInstall      Action = "Install"
	ActionUpgrade      Action = "Upgrade"
	ActionUpdateValues Action = "Update Values"
	ActionCreate       Action = "Create"
	ActionUpdate       Action = "Update"
	ActionDelete       Action = "Delete"
	ActionConflict     Action = "Conflict"
	ActionError        Action = "Error"
)

// ReleaseReport is what would become of a release.
type ReleaseReport struct {
	// ChartName holds the name of the release, as in Sveltos.
	ChartName        string `json:"chartName"`
	ReleaseNamespace string `json:"releaseNamespace"`
	ChartVersion     string `json:"chartVersion,omitempty"`
	Action           Action `json:"action"`
	Message          string `json:"message,omitempty"`
}

// ResourceReport is what would become of an object.
type ResourceReport struct {
	Resource Resource `json:"resource"`
	Action   Action   `json:"action"`
	Message  string   `json:"message,omitempty"`
}
