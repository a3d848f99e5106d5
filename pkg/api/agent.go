package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AgentState says whether the hub hears from a cluster's agent.
type AgentState string

// The states of an agent.
const (
	AgentNotJoined AgentState = "NotJoined"
	AgentConnected AgentState = "Connected"
	AgentAway      AgentState = "Away"
)

// The reasons of a cluster's Ready condition while the hub does not hear from its agent.
const (
	ReasonAgentNotJoined = "AgentNotJoined"
	ReasonAgentAway      = "AgentAway"
)

// AgentStatus is what the hub knows of a cluster's agent.
type AgentStatus struct {
	State   AgentState `json:"state"`
	Version string     `json:"version,omitempty"`
	// Lacks lists the features that the cluster's plan needs and the agent does not have.
	Lacks []string `json:"lacks,omitempty"`
	// LastSeenTime is set while the agent is away.
	LastSeenTime metav1.Time `json:"lastSeenTime,omitzero"`
}

// JoinSecret is the Secret of the management cluster in which the bridge puts the cluster's join token.
func (c *Cluster) JoinSecret() Key {
	return Key{Kind: KindSecret, Namespace: c.Namespace, Name: c.Name + "-tender-join"}
}
