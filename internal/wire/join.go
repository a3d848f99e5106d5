package wire

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Join is the latest join token of a cluster.
type Join struct {
	SHA256  api.Digest `json:"sha256"`
	Expires time.Time  `json:"expires"`
	// Period is the sum of the first token since the cluster came into pull mode. A key from an earlier period is revoked.
	Period api.Digest `json:"period"`
}

// AllAgentKeys filters the Logins stream, and TypeAgentKey is the type of those messages.
const (
	AllAgentKeys               = "tender.login.agent.*"
	TypeAgentKey contract.Type = "dev.tender.login.agent.v1"
)

// AgentKey is the key of a cluster's agent. It outlives the cluster, so that an agent which was away learns of its end.
type AgentKey struct {
	Cluster     api.Key    `json:"cluster"`
	Incarnation types.UID  `json:"incarnation"`
	Period      api.Digest `json:"period"`
	// Key is a public nkey, and Replaced the one that the last join has ended.
	Key      string `json:"key"`
	Replaced string `json:"replaced,omitempty"`
	// Spent is the sum of the token of that join.
	Spent api.Digest `json:"spent"`
}

// AgentKeySubject holds a cluster's AgentKey.
func AgentKeySubject(cluster api.Key) string { return "tender.login.agent." + clusterToken(cluster) }

// PlansOf filters a cluster's plans in all shards. The last of them is in force.
func PlansOf(cluster api.Key) string {
	return fmt.Sprintf("tender.plan.*.%d.%s", Partition(cluster), clusterToken(cluster))
}

// ClusterPartOf is what the subjects of one cluster's plan and key have in common.
func ClusterPartOf(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }
