package schedule

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Connection is what the probes have found of a cluster, and what waits for the next probe.
type Connection struct {
	// Verified says that this process has reached the cluster with the kubeconfig in force, and knows which cluster it is.
	Verified bool
	// Failures counts the probes, and the rounds of livenessChecks, that have failed in a row.
	Failures int

	units    *Units
	attempts *attempts
	owners   *Owners
	facts    *Facts
	// lastSeen is the last answer, and reconnected the first after the cluster was unreachable.
	lastSeen, reconnected time.Time
	// awaitsProbe says that no attempt starts before the next probe has ended.
	awaitsProbe bool
	// granted has the slots of maxUpdate that are given back if that probe fails.
	granted map[api.Key]wire.PlanVersion
}

// ProbeNeed is the probe that a new plan asks for.
type ProbeNeed struct {
	Needed bool
	// Fresh says that a probe which is already under way will not do.
	Fresh bool
	// Version asks for the cluster's version, and not only for its identity.
	Version bool
}

// adopt must come before the report names the new plan, since it compares the jobs with the plan before.
func (c *Connection) adopt(reconnect bool) (need ProbeNeed) {
	plan, report := c.units.Plan, &c.units.report
	if reconnect {
		c.Verified, c.Failures = false, report.Connection.Failures
	}
	for i := range plan.Jobs {
		if job := &plan.Jobs[i]; job.Generation > report.Plan && c.Verified {
			// The cluster may have been rebuilt since its last probe, and so lack the prerequisites that are on record.
			// It may have been upgraded too, which a chart must see.
			need.Needed, c.awaitsProbe = true, true
			need.Version = need.Version || hasRelease(plan.Revision(job.Revision))
		}
	}
	c.noteGrants()
	// A cluster that is down already gives its slots of maxUpdate back. One that goes down later keeps them, since the
	// change may be the cause.
	c.awaitsProbe = c.awaitsProbe || len(c.granted) > 0
	if reconnect || len(c.granted) > 0 {
		need.Needed, need.Fresh = true, true
	}
	return need
}

func hasRelease(revision *wire.Revision) bool {
	return revision != nil && slices.ContainsFunc(revision.Units, func(u wire.Unit) bool { return u.Release != nil })
}

func (c *Connection) noteGrants() {
	plan, report := c.units.Plan, &c.units.report
	granted, returned := map[api.Key]wire.PlanVersion{}, map[api.Key]wire.PlanVersion{}
	for i := range plan.Jobs {
		job := &plan.Jobs[i]
		unconfirmed := job.Granted > report.Plan || c.granted[job.Profile] == job.Granted
		switch {
		case report.Returns(job):
			returned[job.Profile] = job.Granted
		case job.Phase == wire.HasSlot && unconfirmed:
			granted[job.Profile] = job.Granted
		}
	}
	c.granted, report.Returned = granted, returned
}

// AwaitProbe starts no attempt before the next probe has ended.
func (c *Connection) AwaitProbe() { c.awaitsProbe = true }

// AwaitsProbe reports whether no attempt starts before a probe that has not failed yet.
func (c *Connection) AwaitsProbe() bool { return c.awaitsProbe || c.AwaitsFirstProbe() }

// AwaitsFirstProbe reports whether the cluster has not been probed with the kubeconfig in force yet.
func (c *Connection) AwaitsFirstProbe() bool { return !c.Verified && c.Failures == 0 }

// WasSeen reports whether the cluster has ever answered this process.
func (c *Connection) WasSeen() bool { return !c.lastSeen.IsZero() }

// Answer is what a probe has found.
type Answer struct {
	Version string
	// Identity is empty if the cluster does not tell.
	Identity types.UID
	// Expiry is when the credential ends, if it says so.
	Expiry time.Time
	// HasLiveness says that the cluster has livenessChecks. Then only their success ends a row of failures.
	HasLiveness bool
}

// IsRebuilt reports whether an answer comes from another cluster than the answer before.
func (c *Connection) IsRebuilt(answer Answer) bool {
	last := c.units.report.Connection.Identity
	return last != "" && answer.Identity != "" && last != answer.Identity
}

// Reachable reports whether the last probe, of this process or an earlier one, has succeeded.
func (c *Connection) Reachable() bool { return c.units.report.Connection.Reachable }

// Answers reports whether requests reach the cluster, even if it is not ready.
func (c *Connection) Answers() bool { return c.Verified || c.units.report.Connection.CheckFailed }

// WasReady reports whether a probe has ever succeeded. From then on the cluster's readinessChecks do not run.
func (c *Connection) WasReady() bool {
	return c.units.Plan.Probed || c.units.report.Connection.Version != ""
}

// Answered takes in a probe that has succeeded, and reports whether a pass is due. The schedule must be loaded only if the
// cluster IsRebuilt.
func (c *Connection) Answered(answer Answer) (passDue bool) {
	now, access, report := c.units.Now, c.units.Plan.Access, &c.units.report
	last := report.Connection
	passDue = c.owners.retryUnknown() || !c.Verified || c.awaitsProbe
	if c.IsRebuilt(answer) {
		c.startOver()
	}
	if !last.Reachable {
		c.reconnected = now
	}
	if !c.Verified {
		c.facts.askAgain() // The watches may have missed something, or still use the last kubeconfig.
	}
	c.Verified, c.lastSeen = true, now
	if !answer.HasLiveness || last.Version == "" {
		c.Failures = 0
	}
	c.awaitsProbe, c.granted = false, nil

	next := wire.Connection{
		Kubeconfig: access.Kubeconfig, Reachable: true, Version: answer.Version, Identity: cmp.Or(answer.Identity, last.Identity),
		LastSeen: last.LastSeen, Expiry: answer.Expiry,
	}
	if c.Failures > 0 {
		next.Failures, next.FailingSince, next.Message, next.CheckFailed = last.Failures, last.FailingSince, last.Message, last.CheckFailed
	}
	if next.Kubeconfig == last.Kubeconfig && access.Renewal != nil {
		next.RenewalFailure = last.RenewalFailure
	}
	// An answer that tells nothing new causes no report.
	if next == last {
		return passDue
	}
	next.LastSeen = now.UTC()
	report.Connection = next
	return true
}

// Checked takes in a round of livenessChecks, whose failure is nil for a success. It stops no work, and reports whether
// a pass is due.
func (c *Connection) Checked(failure error) (passDue bool) {
	next := &c.units.report.Connection
	last := *next
	if failure == nil {
		c.Failures, next.Message, next.FailingSince = 0, "", time.Time{}
	} else {
		next.FailingSince = cmp.Or(last.FailingSince, c.units.Now.UTC())
		// The count stops at the threshold, so that a lasting failure causes no more reports.
		c.Failures, next.Message = min(c.Failures+1, c.units.Plan.Access.FailureThreshold), record.Shorten(failure.Error())
	}
	next.Failures, next.CheckFailed = c.Failures, failure != nil
	return *next != last
}

// startOver has a rebuilt cluster get everything again.
func (c *Connection) startOver() {
	c.units.report.Diverged = nil
	c.facts.doubt("the cluster has been rebuilt, and not been read since")
	c.attempts.cancelAll()
	for _, o := range c.units.record.Select(func(*wire.Outcome) bool { return true }) {
		c.units.Enter(record.KeyOf(o), record.Rebuilt{})
	}
}

// Failure is why a probe has failed.
type Failure struct {
	Message string
	// Unusable says that the kubeconfig is at fault. No probe can help, so the cluster counts as down at once.
	Unusable bool
	// Unready says that the cluster has answered, and has failed one of its readinessChecks.
	Unready bool
	// Expiry is as in an Answer.
	Expiry time.Time
}

// Failed takes in a probe that has failed, cancels all attempts, and reports whether a pass is due.
func (c *Connection) Failed(failure Failure) (passDue bool) {
	access, report := c.units.Plan.Access, &c.units.report
	last := report.Connection
	passDue = c.Verified || len(c.granted) > 0
	if failure.Unusable {
		c.Failures = max(c.Failures, access.FailureThreshold)
	} else {
		c.Failures++
	}
	maps.Copy(report.Returned, c.granted)
	c.Verified, c.awaitsProbe, c.granted = false, false, nil
	c.attempts.cancelAll()

	// Once the cluster counts as down, further failures cause no more reports.
	isDown := !last.Reachable && last.Failures >= access.FailureThreshold && last.Kubeconfig == access.Kubeconfig
	// What a check says may be news even so.
	if isDown && !failure.Unusable && !failure.Unready && !last.CheckFailed {
		return passDue
	}
	next := &report.Connection
	next.Kubeconfig, next.Reachable, next.Expiry = access.Kubeconfig, false, failure.Expiry
	if last.Failures == 0 {
		next.FailingSince = c.units.Now.UTC()
	}
	next.Failures, next.Message, next.CheckFailed = c.Failures, record.Shorten(failure.Message), failure.Unready
	if isDown {
		next.Failures = last.Failures
	}
	if c.WasSeen() {
		next.LastSeen = c.lastSeen.UTC()
	}
	return passDue || *next != last
}

// SetRenewalFailure says why the cluster's token cannot be renewed, or with "" that it can.
func (c *Connection) SetRenewalFailure(message string) {
	c.units.report.Connection.RenewalFailure = record.Shorten(message)
}
