package wire

import "github.com/tenderfleet/tender/pkg/api"

// Filters over the subjects of all agents.
const (
	AllAgentsUp   = "tender.agent.up.*"
	AllAgentsDown = "tender.agent.down.*"
)

// AgentUpSubject is the only subject on which a cluster's agent may publish, so it proves the sender.
func AgentUpSubject(cluster api.Key) string { return "tender.agent.up." + clusterToken(cluster) }

// AgentDownSubject is the only subject to which a cluster's agent may subscribe.
func AgentDownSubject(cluster api.Key) string { return "tender.agent.down." + clusterToken(cluster) }

// The limits of the link. An agent and a relay keep within them by themselves.
const (
	// AgentFrameSize bounds one NATS message, in either direction. It has no headers and no reply subject.
	AgentFrameSize = 65 << 10
	// AgentWindow bounds the bytes that either side has sent and the other has not acknowledged.
	AgentWindow = 1 << 20
)

// AgentLeaseNamespace has the Lease that AgentLease names.
const AgentLeaseNamespace = "kube-system"

// AgentLease names the Lease, in the cluster itself, that an agent must hold to send any other request there.
// The scope is mostly empty. It keeps apart the agents of two hubs that have one name for the cluster.
func AgentLease(cluster api.Key, scope string) string {
	return "tender-agent-" + string(Sum([]byte(clusterToken(cluster)+" "+scope))[:32])
}
