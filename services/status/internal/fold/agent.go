package fold

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

// Agent is nil unless the cluster is in pull mode.
func (c *Cluster) Agent() *api.AgentStatus {
	if c.Object == nil || !c.Object.Spec.PullMode {
		return nil
	}
	if c.Report == nil || c.Report.Agent == nil || c.Report.Agent.Version == "" {
		return &api.AgentStatus{State: api.AgentNotJoined}
	}
	reported := c.Report.Agent
	agent := &api.AgentStatus{State: api.AgentConnected, Version: reported.Version, Lacks: reported.Lacks}
	if reported.Away {
		agent.LastSeenTime = metav1.NewTime(c.Report.Connection.LastSeen)
	}
	// With no worker, nobody hears the agent.
	if reported.Away || c.Unserved {
		agent.State = api.AgentAway
	}
	return agent
}

// agentIsAway reports whether all that is known of the cluster is from before its agent fell silent.
func (c *Cluster) agentIsAway() bool {
	return c.Report != nil && c.Report.Agent != nil && c.Report.Agent.Away
}

// AgentStates are those that are counted.
var AgentStates = [...]api.AgentState{api.AgentNotJoined, api.AgentConnected, api.AgentAway}

// AgentsIn counts the clusters in pull mode whose agent is in a state.
func AgentsIn(state api.AgentState) Counter {
	return agentsIn + Counter(slices.Index(AgentStates[:], state))
}
