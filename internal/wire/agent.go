package wire

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
)

// Filters over the subjects of all agents.
const (
	AllAgentsUp   = "tender.agent.up.*"
	AllAgentsDown = "tender.agent.down.*"
)

// What every agent calls its two subjects. The gateway puts those of its AgentLine in their place.
const (
	AgentUp   = "tender.agent.up"
	AgentDown = "tender.agent.down"
)

// AgentLine is the only subject on which a cluster's agent may publish, which proves the sender, and the only one that it may hear.
type AgentLine struct{ Up, Down string }

// AgentLineOf goes by the incarnation too, so that an old agent's open connection has no way to a new cluster of the same name.
func AgentLineOf(cluster api.Key, incarnation types.UID) AgentLine {
	own := "." + token(cluster.Path()+"/"+string(incarnation))
	return AgentLine{Up: AgentUp + own, Down: AgentDown + own}
}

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
	return "tender-agent-" + string(Sum([]byte(clusterToken(cluster) + " " + scope))[:32])
}
