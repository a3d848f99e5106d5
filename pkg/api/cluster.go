package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Cluster is a SveltosCluster: a Kubernetes cluster that profiles can select.
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   ClusterSpec   `json:"spec"`
	Status ClusterStatus `json:"status,omitzero"`
}

// ClusterSpec says how to reach a cluster, and when.
type ClusterSpec struct {
	KubeconfigName              string            `json:"kubeconfigName,omitempty"`
	KubeconfigKeyName           string            `json:"kubeconfigKeyName,omitempty"`
	Paused                      bool              `json:"paused,omitempty"`
	ActiveWindow                *ActiveWindow     `json:"activeWindow,omitempty"`
	Data                        map[string]string `json:"data,omitempty"`
	ConsecutiveFailureThreshold int               `json:"consecutiveFailureThreshold,omitempty"`
	TokenRequestRenewalOption   *TokenRenewal     `json:"tokenRequestRenewalOption,omitempty"`
	// PullMode says that an agent on the cluster's side deploys to it, so that the hub needs no kubeconfig.
	PullMode bool `json:"pullMode,omitempty"`
	// ReadinessChecks must pass once before the cluster gets anything.
	ReadinessChecks []ClusterCheck `json:"readinessChecks,omitempty"`
	// LivenessChecks run from then on. A failure counts towards Down, and stops no deployment.
	LivenessChecks []ClusterCheck `json:"livenessChecks,omitempty"`
}

// ActiveWindow is the time in which a cluster takes work, as two five-field cron expressions. Each is in UTC
// unless it begins with CRON_TZ=ZONE.
type ActiveWindow struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// TokenRenewal has Tender replace a cluster's token before it expires.
type TokenRenewal struct {
	RenewTokenRequestInterval metav1.Duration `json:"renewTokenRequestInterval"`
	TokenDuration             metav1.Duration `json:"tokenDuration,omitzero"`
	SANamespace               string          `json:"saNamespace,omitempty"`
	SAName                    string          `json:"saName,omitempty"`
	KubeconfigKeyName         string          `json:"kubeconfigKeyName,omitempty"`
}

// KubeconfigSecret is the key of the Secret that holds the cluster's kubeconfig.
func (c *Cluster) KubeconfigSecret() Key {
	name := c.Spec.KubeconfigName
	if name == "" {
		name = c.Name + "-sveltos-kubeconfig"
	}
	return Key{Kind: KindSecret, Namespace: c.Namespace, Name: name}
}

// ConnectionStatus is what the probes say of a cluster. It is empty until they have a verdict.
type ConnectionStatus string

// The connection states.
const (
	ConnectionHealthy ConnectionStatus = "Healthy"
	ConnectionDown    ConnectionStatus = "Down"
)

// ReasonCheckFailed is the reason of a cluster's Ready condition while it answers, and fails one of its checks.
const ReasonCheckFailed = "CheckFailed"

// ClusterStatus is what Tender knows of a cluster.
type ClusterStatus struct {
	// Ready is true from the first time that the cluster answered and passed its readinessChecks.
	Ready              bool             `json:"ready,omitempty"`
	Version            string           `json:"version,omitempty"`
	ConnectionStatus   ConnectionStatus `json:"connectionStatus,omitempty"`
	ConnectionFailures int              `json:"connectionFailures,omitempty"`
	FailureMessage     string           `json:"failureMessage,omitempty"`
	// LastSeenTime is set while the cluster does not answer.
	LastSeenTime                 metav1.Time `json:"lastSeenTime,omitzero"`
	NextPause                    metav1.Time `json:"nextPause,omitzero"`
	NextUnpause                  metav1.Time `json:"nextUnpause,omitzero"`
	LastReconciledTokenRequestAt metav1.Time `json:"lastReconciledTokenRequestAt,omitzero"`
	CredentialExpiryTime         metav1.Time `json:"credentialExpiryTime,omitzero"`
	// Warning is about a credential that expires soon or could not be renewed, or about another cluster that is the same API server.
	Warning string `json:"warning,omitempty"`
	// Worker is the worker that serves the cluster now, if any does.
	Worker             string             `json:"worker,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	// Agent is set on a cluster in pull mode.
	Agent *AgentStatus `json:"agent,omitempty"`
	// ClusterAPI is set on a Cluster API Cluster.
	ClusterAPI *ClusterAPI `json:"clusterAPI,omitempty"`
	Profiles   Counts      `json:"profiles,omitzero"`
}
