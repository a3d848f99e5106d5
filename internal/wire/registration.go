package wire

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
)

// Registration adds a cluster, or gives one that is stored new credentials. What it does not name stays as it is.
type Registration struct {
	// Namespace is "default" if it is left out.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Kubeconfig replaces the one in force, and any token that Tender has renewed from it.
	Kubeconfig string `json:"kubeconfig"`
	// Server is the UID of the namespace kube-system, if the sender has read it. The verdict then names any twin.
	Server types.UID `json:"server,omitempty"`
	// Labels are set beside those that the cluster has.
	Labels map[string]string `json:"labels,omitempty"`
	// Renewal has Tender renew the kubeconfig's token.
	Renewal *api.TokenRenewal `json:"renewal,omitempty"`
	// KeepTokenDuration prefers the token duration that the cluster has to the one in Renewal.
	KeepTokenDuration bool `json:"keepTokenDuration,omitempty"`
	// KeepRenewInterval prefers the interval that the cluster has to the one in Renewal.
	KeepRenewInterval bool `json:"keepRenewInterval,omitempty"`
}
