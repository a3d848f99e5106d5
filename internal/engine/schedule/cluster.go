// Package schedule decides what runs on one cluster, and keeps the record of it. It does no I/O, starts no goroutine and
// reads no clock, so a test can drive it through any history.
//
// Its caller gives it plans and the answers of probes, and then makes a pass:
//
//	alarm := cluster.BeginPass(false)
//	for _, unit := range cluster.Due(alarm, nil) {
//		attempt := cluster.Start(unit) // Work on it, and call Finish.
//	}
//	cluster.EndPass(alarm)
//
// After each call, TakeEffects says what to store and which attempts to stop.
package schedule

import (
	"maps"
	"time"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Settings are the operator's choices.
type Settings struct {
	// DryRunInterval is how often the report of a unit in DryRun is made again.
	DryRunInterval time.Duration
	// Backoff gives the wait after some failures in a row.
	Backoff func(failures int) time.Duration
}

// Cluster is the schedule of one cluster. It is not safe for concurrent use.
type Cluster struct {
	*Units
	Connection *Connection
	Owners     *Owners
	Comparison *Comparison
	Facts      *Facts

	settings Settings
	attempts *attempts
	reporter reporter
	draining bool
	// nextPass is when a unit is next due, or zero.
	nextPass time.Time
}

// New returns the schedule of a cluster whose last report, which may be nil, the store has. Call Load next.
func New(key api.Key, settings Settings, report *wire.Report) *Cluster {
	units, running := &Units{Key: key}, &attempts{}
	if report != nil {
		units.report = *report
	}
	c := &Cluster{Units: units, settings: settings, attempts: running, reporter: reporter{last: cloneReport(units.report)}}
	c.Owners = &Owners{units: units, attempts: running}
	c.Connection = &Connection{units: units, attempts: running, owners: c.Owners}
	c.Facts = &Facts{units: units, connection: c.Connection, reporter: &c.reporter}
	c.Connection.facts = c.Facts
	c.Comparison = &Comparison{units: units, backoff: settings.Backoff}
	return c
}

// Adoption says what a new plan asks of the connection.
type Adoption struct {
	// Reconnect says that the kubeconfig has changed, and ReconnectManagement that the management cluster's has.
	Reconnect, ReconnectManagement bool
	// Recheck says that the cluster's checks have changed, or are to run at once.
	Recheck bool
	Probe   ProbeNeed
	// NewJobs counts the jobs that have other work than under the last plan that was taken up.
	NewJobs int
}

// Replaces reports whether a plan is that of a deleted cluster, or of another with the same name. All attempts must
// have finished before such a plan is adopted.
func (c *Cluster) Replaces(plan *wire.Plan) bool {
	return plan.Gone || plan.Incarnation != c.report.Incarnation
}

// Adopt puts a plan in force, and cancels the attempts that it no longer asks for.
func (c *Cluster) Adopt(plan Plan) (adoption Adoption) {
	last := c.Plan.Plan
	c.setPlan(plan)
	c.forgetOtherIncarnations()
	if plan.Gone {
		c.Connection.granted = nil
		c.reporter.queue(c.report)
		return adoption
	}
	first := last == nil || last.Incarnation != plan.Incarnation
	adoption.Reconnect = first || last.Access.Kubeconfig != plan.Access.Kubeconfig || last.Access.Problem != plan.Access.Problem
	adoption.ReconnectManagement = last == nil || last.Management != plan.Management
	adoption.Probe = c.Connection.adopt(adoption.Reconnect)
	adoption.Recheck = first || last.Access.Checks != plan.Access.Checks || last.Retry != plan.Retry
	if last != nil && (last.Retry != plan.Retry || last.Access.Checks != plan.Access.Checks) {
		adoption.Probe = ProbeNeed{Needed: true, Fresh: true, Version: true}
	}
	if last != nil && last.Retry != plan.Retry {
		c.Facts.askAgain()
	}
	for i := range plan.Jobs {
		if plan.Jobs[i].Generation > c.report.Plan {
			adoption.NewJobs++
		}
	}
	if plan.AwaitsComparison(&c.report) && (last == nil || last.Restored != plan.Restored) {
		// A backup's facts may be older than what the planner has derived from them.
		c.Facts.doubt("the cluster has not been read since the restore")
	}
	c.distrustForTwins()
	c.report.Plan = plan.Version
	c.ReconsiderWaiting()
	c.Owners.forgetRenderings()
	c.cancelOutdated()
	c.report.Updating = updating(c.Pairs())
	return adoption
}

// forgetOtherIncarnations drops the record of a deleted cluster. Nothing on the cluster is touched.
func (c *Cluster) forgetOtherIncarnations() {
	plan := c.Plan
	for _, o := range c.record.Select(func(o *wire.Outcome) bool { return plan.Gone || o.Incarnation != plan.Incarnation }) {
		c.drop(o)
	}
	switch {
	case plan.Gone && c.report.Incarnation != "":
		c.report = wire.Report{Cluster: c.Key, Incarnation: c.report.Incarnation, Gone: true}
	case !plan.Gone && c.report.Incarnation != plan.Incarnation:
		c.report = wire.Report{Cluster: c.Key, Incarnation: plan.Incarnation}
	}
}

// Drain starts no more attempts, and has the next pass cancel those that have not begun to write.
func (c *Cluster) Drain() {
	c.draining, c.all = true, true
}

// Drained reports whether Drain has been called, and all attempts have finished.
func (c *Cluster) Drained() bool { return c.draining && c.Idle() }

// Idle reports whether no attempt is under way.
func (c *Cluster) Idle() bool { return len(c.attempts.byProfile) == 0 }

// Busy reports whether some attempt does more than wait.
func (c *Cluster) Busy() bool { return c.attempts.busy() }

// Running returns the attempt at a unit, or nil.
func (c *Cluster) Running(key ledger.Key) *Attempt { return c.attempts.of(key) }

// CancelAll cancels every attempt, and returns them.
func (c *Cluster) CancelAll() []*Attempt { return c.attempts.cancelAll() }

// Effects is what the schedule asks of its caller.
type Effects struct {
	// Writes are to be stored in their order, and Report, unless it is nil, after them.
	Writes []record.Write
	Report *wire.Report
	// Cancelled are the attempts to stop. Each must still be passed to Finish.
	Cancelled []*Attempt
}

// TakeEffects returns the effects of the calls since it was last called.
func (c *Cluster) TakeEffects() Effects {
	effects := Effects{Report: c.reporter.queued, Cancelled: c.attempts.cancelled}
	c.reporter.queued, c.attempts.cancelled = nil, nil
	if c.record != nil {
		effects.Writes = c.record.TakeWrites()
	}
	return effects
}

// QueueDeferred has the next effects store every entry that waits for a later write.
func (c *Cluster) QueueDeferred() { c.record.QueueAllDeferred() }

// Unload returns the outcomes, and forgets them and the plan's jobs until Load. The cluster must be Idle.
func (c *Cluster) Unload() progress.Outcomes {
	c.Owners.keepOnlyUnknown()
	c.attempts.byProfile = nil
	return c.unload()
}

// Copy returns a schedule for dry runs under another plan. Nothing that it does reaches this one.
func (c *Cluster) Copy(plan Plan) *Cluster {
	copied := New(c.Key, c.settings, new(cloneReport(c.report)))
	outcomes := progress.Outcomes{}
	for profile, units := range c.record.Outcomes() {
		outcomes[profile] = maps.Clone(units)
	}
	copied.Now, copied.Plan = c.Now, plan
	copied.Load(plan.Plan, outcomes)
	return copied
}
