package schedule

import (
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Comparison decides which units are compared with the cluster after a restore, and which of them then wait for approval.
// Every unit is compared once. A unit that waits is compared again when it is edited or retried.
// Comparing only reads, so it ignores the order of units, and goes on through a pause.
type Comparison struct {
	units   *Units
	backoff func(failures int) time.Duration

	// UnderWay says that a round has been begun and not concluded.
	UnderWay bool
	// Failures counts the rounds in a row in which the cluster has not answered.
	Failures int
	next     time.Time
}

// Round is one look at some units. Its caller fills in what it finds, and passes it to Conclude.
type Round struct {
	Units []Compared
	// StopsAgent says that the cluster may have got an agent since the backup, which the hub does not know of.
	StopsAgent bool
	// owners gives, for each object of the cluster that is on record, the unit that owns it.
	owners  map[api.ObjectID]ledger.Key
	restore api.ChangeNumber
}

// IsOthers reports whether an object is on another unit's record, and not on this unit's.
func (r *Round) IsOthers(id api.ObjectID, u *Compared) bool {
	owner, recorded := r.owners[id]
	own := func(object wire.OwnedObject) bool { return object.ObjectID == id }
	return recorded && owner != u.Key && !slices.ContainsFunc(u.Outcome.Objects, own)
}

// Compared is one unit of a round.
type Compared struct {
	Target
	// Outcome is the unit's as the backup had it. Done says that it is for what is wanted, and is finished.
	Outcome *wire.Outcome
	Done    bool
	// Asked says that a user has asked for the unit's removals since the restore.
	Asked bool

	// The caller sets these three. Marked has the objects that carry the unit's mark, but for those on another unit's
	// record. Absent says that the cluster has nothing of the unit.
	Finding ledger.Finding
	Marked  []wire.OwnedObject
	Absent  bool

	// job is nil for an orphan, which is a record that no job accounts for.
	job *wire.Job
}

// BeginComparison returns the round to run now, or nil. It first releases the units that have been approved.
func (c *Cluster) BeginComparison(alarm *Alarm) *Round {
	round := c.Comparison.nextRound()
	if round == nil || !c.Connection.Verified || c.draining || !alarm.Due(c.Comparison.next) {
		return nil
	}
	round.owners = map[api.ObjectID]ledger.Key{}
	for _, o := range c.record.Select(func(o *wire.Outcome) bool { return o.Unit.DeploymentType() != api.DeploymentLocal }) {
		for _, object := range o.Objects {
			round.owners[object.ObjectID] = record.KeyOf(o)
		}
	}
	c.Comparison.UnderWay = true
	return round
}

func (c *Comparison) nextRound() *Round {
	plan, report := c.units.Plan, &c.units.report
	first := plan.AwaitsComparison(report)
	if c.UnderWay || !first && len(report.Diverged) == 0 {
		return nil
	}
	targets := c.targets()
	if !first {
		c.releaseApproved(targets)
		c.discountEdits(targets, false)
	}
	round := &Round{StopsAgent: first && !plan.Access.Pull, restore: plan.Restored}
	for _, u := range targets {
		if compared, due := c.compare(u, first); due {
			round.Units = append(round.Units, compared)
		} else if first {
			// A unit in DryRun is not compared. When it leaves DryRun, its record must not pass for true.
			c.units.Enter(u.Key(), record.Outdated{})
		}
	}
	if first {
		round.Units = append(round.Units, c.orphans()...)
	} else if len(round.Units) == 0 {
		return nil
	}
	return round
}

// compare says whether a unit is to be compared in this round.
func (c *Comparison) compare(u Unit, first bool) (compared Compared, due bool) {
	job, restore := u.Pair.Job, c.units.Plan.Restored
	compared = Compared{Target: u.Target(), Outcome: c.units.Outcome(u.Key()), Done: u.Done, job: job}
	if first {
		// Before the first look, what an edit drops cannot be told from what the backup had yet to remove.
		compared.Asked = job.Asked > restore && job.IsLeaving()
		return compared, !job.DryRun
	}
	diverged := c.units.report.Diverged
	at := slices.IndexFunc(diverged, func(d wire.Divergence) bool { return keyOf(d) == u.Key() })
	if at < 0 || job.DryRun {
		return compared, false
	}
	waiting := diverged[at]
	edited := waiting.Inputs != u.Inputs
	compared.Asked = edited && job.Asked > restore && (job.IsLeaving() || job.Asked > waiting.Asked)
	return compared, edited || waiting.Paced != job.AwaitsSlot() || waiting.Retry < job.Retry
}

func keyOf(d wire.Divergence) ledger.Key { return ledger.Key{Profile: d.Profile, Unit: d.Unit} }

// orphans are the records that no job accounts for. A backup has one for each removal that ended while it was taken.
func (c *Comparison) orphans() (orphans []Compared) {
	unplanned := func(o *wire.Outcome) bool {
		_, planned := c.units.assessor.Position(o.Profile)
		return !planned
	}
	for _, o := range c.units.record.Select(unplanned) {
		revision := &wire.Revision{Settings: wire.Settings{Tenant: o.Tenant}}
		orphans = append(orphans, Compared{Target: Target{Key: record.KeyOf(o), Revision: revision, Inputs: wire.Inputs{Leaving: true}}, Outcome: o})
	}
	return orphans
}

// targets lists the units that deploy or remove, as they will be once maxUpdate has let every job through.
func (c *Comparison) targets() (targets []Unit) {
	plan := *c.units.Plan.Plan
	plan.Jobs = slices.Clone(plan.Jobs)
	for i := range plan.Jobs {
		if job := &plan.Jobs[i]; job.AwaitsSlot() {
			job.Revision, job.View, job.DryRun = job.Next, job.NextView, false
		}
	}
	for u := range unitsOf(progress.Assess(progress.Facts{Plan: &plan, Outcomes: c.units.record.Outcomes(), Revision: c.units.Plan.Revision})) {
		if !u.IsCheck() {
			targets = append(targets, u)
		}
	}
	return targets
}

func find(targets []Unit, d wire.Divergence) (u Unit, listed bool) {
	at := slices.IndexFunc(targets, func(u Unit) bool { return u.Key() == keyOf(d) })
	if at < 0 {
		return Unit{}, false
	}
	return targets[at], true
}

// releaseApproved ends the wait of the units that are approved, or of which nothing is asked any more.
func (c *Comparison) releaseApproved(targets []Unit) {
	report := &c.units.report
	report.Diverged = slices.DeleteFunc(slices.Clone(report.Diverged), func(d wire.Divergence) bool {
		u, listed := find(targets, d)
		// A job that awaits its slot of maxUpdate must not go back to its old revision meanwhile, so its units stay listed.
		approved := listed && u.Pair.Job.Approved > report.Compared && !u.Pair.Job.AwaitsSlot()
		if approved {
			c.units.Enter(keyOf(d), record.Outdated{})
		}
		return approved || !listed
	})
}

// discountEdits marks edits as seen: those that have left a waiting unit's inputs as they were or, with all, every one.
// If a fetch or a new label changes the inputs later, that is then not taken for a user's request to delete.
func (c *Comparison) discountEdits(targets []Unit, all bool) {
	diverged := slices.Clone(c.units.report.Diverged)
	for i := range diverged {
		if u, listed := find(targets, diverged[i]); listed && (all || u.Inputs == diverged[i].Inputs) {
			diverged[i].Asked = u.Pair.Job.Asked
		}
	}
	c.units.report.Diverged = diverged
}

// Fail ends a round in which the cluster has not answered.
func (c *Comparison) Fail(message string) {
	c.UnderWay = false
	c.Failures++
	c.next = c.units.Now.Add(c.backoff(c.Failures))
	c.units.report.ComparisonFailure = record.Shorten(message)
}

// Conclude takes in what a round has found, and returns the units that it makes wait for approval.
func (c *Comparison) Conclude(round *Round) (waiting []wire.Divergence) {
	plan, report := c.units.Plan, &c.units.report
	c.UnderWay, c.Failures, c.next = false, 0, time.Time{}
	report.ComparisonFailure = ""
	if round.restore != plan.Restored || plan.Gone {
		return nil // The cluster has been deleted meanwhile, and perhaps added again.
	}
	first := plan.AwaitsComparison(report)
	var others []wire.Divergence
	if !first {
		others = slices.Clone(report.Diverged)
	}
	for i := range round.Units {
		u := &round.Units[i]
		others = slices.DeleteFunc(others, func(d wire.Divergence) bool { return keyOf(d) == u.Key })
		if reason := c.enter(u); reason != "" {
			waiting = append(waiting, wire.Divergence{
				Profile: u.Profile, Unit: u.Unit, Reason: record.Shorten(reason), Inputs: u.Inputs,
				Paced: u.job.AwaitsSlot(), Retry: u.job.Retry, Asked: u.job.Asked,
			})
		}
	}
	report.Diverged = slices.Concat(others, waiting)
	if first && len(waiting) > 0 {
		c.discountEdits(c.targets(), true)
	}
	report.Compared = round.restore
	return waiting
}

// enter puts what was found of a unit on its record, and returns why the unit must wait, or "".
func (c *Comparison) enter(u *Compared) (reason string) {
	if u.job == nil {
		if u.Absent {
			c.units.drop(u.Outcome)
		}
		return ""
	}
	// What the unit has made since the backup is kept if it is wanted, and removed if not. Without its Hash, a later round
	// still counts it as added.
	made := slices.Clone(u.Marked)
	for i := range made {
		made[i].Hash = ""
	}
	c.units.Enter(u.Key, record.Found(made))
	switch {
	case u.Asked && u.Inputs.Leaving:
		// It was not compared. If its withdrawal is undone before it begins, its record must not pass for true.
	case u.Finding.Reason != "" || !u.Finding.Ahead:
		return u.Finding.Reason
	case u.job.AwaitsSlot():
		// Left to itself, it would go back to the revision that it has until its turn.
		return "it has had its update since the backup, and waits for its turn under maxUpdate"
	}
	c.units.Enter(u.Key, record.Outdated{})
	return ""
}
