package schedule

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Alarm finds the earliest time at which something is due.
type Alarm struct {
	Now time.Time
	// Next is zero if nothing is.
	Next time.Time
}

// Due reports whether a time has come. If it has not, Due sets the alarm for it.
func (a *Alarm) Due(at time.Time) bool {
	if !at.After(a.Now) {
		return true
	}
	a.Next = clock.Sooner(a.Next, at)
	return false
}

// BeginPass drops the records that are of no more use, and cancels the attempts that are outdated. The pass looks only at
// the pairs that have changed, unless all is set or the last pass's alarm has come.
func (c *Cluster) BeginPass(all bool) *Alarm {
	alarmHasCome := !c.nextPass.IsZero() && !c.nextPass.After(c.Now)
	c.all = c.all || all || alarmHasCome
	alarm := &Alarm{Now: c.Now}
	if !c.LooksAtAll() {
		alarm.Next = c.nextPass // The units that are passed over may still be due then.
	}
	c.dropUnused()
	c.cancelOutdated()
	c.Facts.review()
	return alarm
}

// dropUnused drops the records that own nothing and that no job has a use for. A record that owns something and has no
// job is an orphan, and stays.
func (c *Cluster) dropUnused() {
	var unused []*wire.Outcome
	if c.LooksAtAll() {
		unused = c.record.Select(func(o *wire.Outcome) bool { return len(o.Objects) == 0 })
	} else {
		for _, pair := range c.ChangedPairs() {
			unused = slices.AppendSeq(unused, maps.Values(c.record.Outcomes()[pair.Job.Profile]))
		}
	}
	unused = slices.DeleteFunc(unused, func(o *wire.Outcome) bool {
		key := record.KeyOf(o)
		if len(o.Objects) > 0 || c.Running(key) != nil {
			return true
		}
		u, listed := c.Unit(key)
		return listed && u.Spec != nil
	})
	slices.SortStableFunc(unused, func(a, b *wire.Outcome) int { return cmp.Or(a.Profile.Compare(b.Profile), a.Unit.Compare(b.Unit)) })
	for _, o := range unused {
		c.drop(o)
	}
}

func (c *Cluster) cancelOutdated() {
	var running []*Attempt
	if c.LooksAtAll() {
		running = c.attempts.all()
	} else {
		for _, pair := range c.ChangedPairs() {
			running = append(running, c.attempts.byProfile[pair.Job.Profile]...)
		}
	}
	for _, attempt := range running {
		if c.isOutdated(attempt) {
			c.attempts.cancel(attempt)
		}
	}
}

// isOutdated reports whether an attempt is no longer asked for. A pause lets what has begun finish.
func (c *Cluster) isOutdated(a *Attempt) bool {
	u, listed := c.Unit(a.Key)
	switch {
	case c.draining && !a.Upkeep && (!a.begun || a.checking):
		return true
	case !listed:
		// A removal that has let go of its last object is about to say so, unless the profile is wanted again.
		position, planned := c.assessor.Position(a.Profile)
		return !a.Inputs.Leaving || planned && !c.Plan.Jobs[position].IsLeaving()
	case !u.Inputs.Leaving && !a.Inputs.Leaving && u.Spec.Hold != nil && u.Inputs.DryRun == a.Inputs.DryRun:
		return false // Its source cannot be read for the moment.
	}
	return u.Inputs != a.Inputs || u.IsCheck() && !u.Turn
}

// mayStart is false while the connection is in doubt, and once the cluster is being handed over.
func (c *Cluster) mayStart() bool {
	return c.Connection.Verified && !c.Connection.awaitsProbe && !c.draining
}

// Due lists the units to start now, in the plan's order. upkeep has the units whose objects may have drifted.
func (c *Cluster) Due(alarm *Alarm, upkeep map[ledger.Key]bool) (due []Unit) {
	if !c.mayStart() || !c.TakesWork() {
		return nil
	}
	for u := range c.ChangedUnits() {
		if u.Pair.Job.Paused == "" && c.Running(u.Key()) == nil && c.isDue(u, alarm, upkeep[u.Key()]) {
			due = append(due, u)
		}
	}
	return due
}

func (c *Cluster) isDue(u Unit, alarm *Alarm, needsUpkeep bool) bool {
	started, tried := c.tried[u.Key()]
	switch {
	case u.Done && u.Spec != nil && (u.IsCheck() || u.Spec.Hold != nil), u.Pair.LacksRoles:
		return false
	case u.Done && u.Inputs.DryRun:
		return !tried || alarm.Due(started.Add(c.settings.DryRunInterval))
	case u.Done:
		return needsUpkeep || !tried && hasLeftovers(u.Outcome)
	case !u.Turn || u.Lasting:
		return false
	case !u.Current(), u.Retried:
		return true
	case u.Outcome.State == api.StateConflict, u.Outcome.State == api.StateBlocked:
		return !tried
	case u.Outcome.State == api.StateFailed:
		return u.Outcome.Time.Before(c.Connection.reconnected) || alarm.Due(u.Outcome.NextRetry)
	}
	return true
}

// EndPass brings the report up to date. The caller makes the next pass at alarm.Next, or sooner if anything happens.
func (c *Cluster) EndPass(alarm *Alarm) {
	c.updateReport()
	c.reporter.queue(c.report)
	// What could not be started in this pass is looked at again in the next.
	c.all, c.changed = !c.mayStart(), nil
	c.nextPass = alarm.Next
}
