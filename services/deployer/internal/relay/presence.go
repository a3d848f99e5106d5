package relay

import (
	"cmp"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// What the report of a cluster says while its agent is away, unless something more is known.
const (
	messageNotJoined = "the agent has not joined yet"
	messageSilent    = "the agent is not connected"
)

// presence is what a relay knows of its agent. It does no I/O and reads no clock.
type presence struct {
	// away says that the report is not a live agent's. overdue says that the agent has also had its time, so that the
	// cluster counts as down.
	away, overdue bool
	// due is when the agent becomes away, and heard when it last sent a frame.
	due, heard time.Time
	// admitted is until when the last agent keeps its place even though it is away.
	admitted time.Time
	// problem is why an agent that is connected cannot work.
	problem string
	// process, scope and server are those of the last agent. left says that it has stopped, with its whole record sent,
	// and dismissed that it will not start again by itself.
	process, scope  string
	server          types.UID
	left, dismissed bool
}

// presenceIn takes over from an earlier relay, or from an engine.
func presenceIn(report wire.Report, now time.Time) presence {
	if report.Agent == nil {
		return presence{away: true, heard: report.Connection.LastSeen}
	}
	// Nothing stores when a live agent was last heard, so it counts as there until now.
	p := presence{away: report.Agent.Away, heard: now, server: report.Connection.Identity, scope: report.Agent.LeaseScope}
	if p.away {
		p.heard, p.overdue, p.problem = report.Connection.LastSeen, report.Connection.Failures > 0, report.Connection.Message
	}
	return p
}

// admits reports whether an agent may replace the last one. On one API server the Lease has settled that. An agent on
// another has a copy of the key, unless the cluster has been rebuilt, which ends the last agent.
func (p *presence) admits(hello *agentlink.Hello, now time.Time) bool {
	sameLease := (p.server == "" || hello.Server == p.server) && hello.LeaseScope == p.scope
	return p.away && now.After(p.admitted) || p.left || hello.Process == p.process || sameLease
}

// lapse takes in that the agent is past due, and reports whether that is news.
func (p *presence) lapse(now time.Time, absence time.Duration) bool {
	overdue := p.overdue || now.Sub(p.heard) >= absence
	isNews := !p.away || overdue != p.overdue
	p.away, p.overdue = true, overdue
	return isNews
}

// copyIsFinal reports whether the hub has all that an agent has done. One that has only stopped may since have worked offline.
func (p *presence) copyIsFinal() bool { return p.left && p.dismissed }

// admit gives an agent until some time to send its record. Meanwhile no agent with another Lease replaces it.
func (p *presence) admit(hello *agentlink.Hello, due time.Time) {
	p.process, p.scope, p.server, p.left, p.dismissed = hello.Process, hello.LeaseScope, hello.Server, false, false
	p.admitted = due
}

// awayReport is the last report with what the relay has to add while it has no agent. sent is the last plan that an agent may have.
func (p *presence) awayReport(report wire.Report, plan *wire.Plan, sent wire.PlanVersion, now time.Time) wire.Report {
	agent := *cmp.Or(report.Agent, &wire.AgentReport{})
	agent.Away = true
	report.Agent = &agent

	c := &report.Connection
	c.Kubeconfig, c.Reachable, c.CheckFailed, c.Expiry, c.RenewalFailure = "", false, false, time.Time{}, ""
	if !p.heard.IsZero() {
		c.LastSeen = p.heard.UTC()
	}
	c.Message = cmp.Or(p.problem, absence(report))
	if !p.overdue {
		c.Failures, c.FailingSince = 0, time.Time{}
		return report
	}
	c.Failures, c.FailingSince = max(plan.Access.FailureThreshold, 1), cmp.Or(c.FailingSince, now.UTC())

	// As an engine does, a cluster that was down before it got a slot of maxUpdate gives the slot back.
	returned := map[api.Key]wire.PlanVersion{}
	for i := range plan.Jobs {
		if job := &plan.Jobs[i]; report.Returns(job) || job.Phase == wire.HasSlot && job.Granted > max(sent, report.Plan) {
			returned[job.Profile] = job.Granted
		}
	}
	if !maps.Equal(returned, report.Returned) {
		report.Returned = returned
	}
	return report
}

func absence(report wire.Report) string {
	switch seen := report.Connection.LastSeen; {
	case !joined(report):
		return messageNotJoined
	case seen.IsZero():
		return messageSilent
	default:
		return "the agent was last seen " + seen.Format(time.RFC3339)
	}
}

// joined reports whether an agent has had the cluster since an engine last had it.
func joined(report wire.Report) bool { return report.Agent != nil && report.Agent.Version != "" }

// mayHaveAgent reports whether an agent may be at work on the cluster, and must be stopped before an engine starts.
func mayHaveAgent(report wire.Report) bool {
	return joined(report) || report.Agent != nil && report.Agent.Former
}

// formerAgent is what a deleted cluster leaves to the next one with its name, or nil.
func formerAgent(report wire.Report) *wire.AgentReport {
	if !mayHaveAgent(report) {
		return nil
	}
	return &wire.AgentReport{Former: true, LeaseScope: report.Agent.LeaseScope, Away: true}
}

// keepsRecord reports whether the agent's record counts, and not the hub's.
func keepsRecord(hello *agentlink.Hello, plan *wire.Plan, report wire.Report) bool {
	// After a restore the agent's record lists what later plans have deployed, which the restored plan would have it delete.
	restored := plan.AwaitsComparison(&report) || hello.Plan > plan.Version
	return joined(report) && hello.Incarnation == plan.Incarnation && hello.Plan >= report.Plan && !restored
}
