package actor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/work"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var errUnanswered = errors.New("a request got no answer")

// surveying is the comparing of the cluster with what a backup has brought back.
type surveying struct {
	// underWay is nil between surveys.
	underWay *survey
	failures int
	next     time.Time
}

// survey is one look at some units. Its goroutine owns it until it sets over, under the actor's lock.
type survey struct {
	of    api.ChangeNumber
	units []surveyed
	// recorded gives the unit that has each object of the cluster on record.
	recorded map[api.ObjectID]ledger.Key
	over     bool
	failure  error
}

type surveyed struct {
	work.Restored
	ledger.Finding
	task *work.Task
	// retry and edit are the job's last.
	retry, edit api.ChangeNumber
	// asked says that a user has wished for the unit's removals since the restore, and paced that maxUpdate holds it back.
	asked, paced bool
	// orphan says that no job accounts for the unit, and vanished that the cluster has nothing of it.
	orphan, vanished bool
}

func (s *surveyed) key() ledger.Key { return ledger.Key{Profile: s.task.Profile, Unit: s.task.ID} }

func keyOf(d wire.Divergence) ledger.Key { return ledger.Key{Profile: d.Profile, Unit: d.Unit} }

// tendSurvey compares every unit once after a restore, and again each that waits for approval and is asked for
// something else or retried. That needs no turn in the order, and goes on through a pause, since it only reads.
func (a *Actor) tendSurvey(ctx context.Context, al *alarm) {
	if s := a.surveying.underWay; s != nil && s.over {
		a.concludeSurvey(s, al.now)
	}
	whole := a.plan.AwaitsComparison(&a.report)
	if a.surveying.underWay != nil || !whole && len(a.report.Diverged) == 0 {
		return
	}
	targets := a.targets()
	if !whole {
		a.releaseDiverged(targets)
		a.discountEdits(targets, false)
	}
	s := &survey{of: a.plan.Restored}
	for key, u := range targets {
		job, at := u.pair.Job, slices.IndexFunc(a.report.Diverged, func(d wire.Divergence) bool { return keyOf(d) == key })
		anew := whole || at >= 0 && a.report.Diverged[at].Inputs != u.Inputs
		if !job.DryRun && (anew || at >= 0 && (a.report.Diverged[at].Paced != job.AwaitsSlot() || a.report.Diverged[at].Retry < job.Retry)) {
			task := a.newTask(key, u.pair.Revision, u.Spec, job.View)
			task.Inputs = u.Inputs
			// Before the first look, what an edit drops cannot be told from what the backup had yet to remove.
			asked := anew && job.Asked > s.of && (job.IsLeaving() || !whole && job.Asked > a.report.Diverged[at].Asked)
			s.units = append(s.units, surveyed{
				Restored: work.Restored{Record: a.outcome(key), Done: u.Done}, task: task, asked: asked, paced: job.AwaitsSlot(), retry: job.Retry, edit: job.Asked,
			})
		}
	}
	if whole {
		s.units = append(s.units, a.orphans()...)
	}
	if (whole || len(s.units) > 0) && a.verified && !a.draining && al.due(a.surveying.next) {
		a.startSurvey(ctx, s)
	}
}

// orphans are the records that no job accounts for. A backup has one of each removal that ended while it was taken.
func (a *Actor) orphans() (units []surveyed) {
	for profile, recorded := range a.outcomes {
		if slices.ContainsFunc(a.plan.Jobs, func(job wire.Job) bool { return job.Profile == profile }) {
			continue
		}
		for id := range recorded {
			key := ledger.Key{Profile: profile, Unit: id}
			task := a.newTask(key, &wire.Revision{}, nil, "")
			task.Inputs.Leaving = true
			units = append(units, surveyed{Restored: work.Restored{Record: a.outcome(key)}, task: task, orphan: true})
		}
	}
	return units
}

// targets has the units that deploy or remove, as they will be once maxUpdate lets every job through.
func (a *Actor) targets() map[ledger.Key]standing {
	facts, plan := a.facts(), *a.plan
	plan.Jobs = slices.Clone(plan.Jobs)
	for i := range plan.Jobs {
		if job := &plan.Jobs[i]; job.AwaitsSlot() {
			job.Revision, job.View, job.DryRun = job.Next, job.NextView, false
		}
	}
	facts.Plan, facts.Report = &plan, nil
	units := map[ledger.Key]standing{}
	for _, pair := range progress.Assess(facts) {
		if pair.Revision == nil {
			pair.Revision = &wire.Revision{}
		}
		for i := range pair.Units {
			if u := &pair.Units[i]; u.Spec == nil || u.Spec.Checks == nil {
				units[ledger.Key{Profile: pair.Job.Profile, Unit: u.ID}] = standing{&pair, u}
			}
		}
	}
	return units
}

// releaseDiverged lets the units go that are approved, or that nothing is asked of any more.
func (a *Actor) releaseDiverged(targets map[ledger.Key]standing) {
	a.setDiverged(slices.DeleteFunc(slices.Clone(a.report.Diverged), func(d wire.Divergence) bool {
		u, listed := targets[keyOf(d)]
		approved := listed && u.pair.Job.Approved > a.report.Compared
		if approved && !d.Paced {
			a.reconsider(keyOf(d))
		}
		return approved || !listed
	}))
}

// discountEdits notes the edits that have left a waiting unit as it was, or all so far. A fetch or a new view that
// changes the unit later must not pass for one of them.
func (a *Actor) discountEdits(targets map[ledger.Key]standing, all bool) {
	diverged := slices.Clone(a.report.Diverged)
	for i := range diverged {
		if u, listed := targets[keyOf(diverged[i])]; listed && (all || u.Inputs == diverged[i].Inputs) {
			diverged[i].Asked = u.pair.Job.Asked
		}
	}
	a.setDiverged(diverged)
}

// reconsider has a unit run again, which writes only what differs.
func (a *Actor) reconsider(key ledger.Key) {
	a.amend(key, func(o *wire.Outcome) { unsettle(o, false) })
}

func (a *Actor) setDiverged(diverged []wire.Divergence) {
	if !slices.Equal(diverged, a.report.Diverged) {
		a.report.Diverged, a.stale = diverged, true
	}
}

func (a *Actor) startSurvey(ctx context.Context, s *survey) {
	s.recorded = map[api.ObjectID]ledger.Key{}
	for _, units := range a.outcomes {
		for _, o := range units {
			for _, h := range o.Objects {
				if o.Unit.DeploymentType() != api.DeploymentLocal {
					s.recorded[h.ObjectID] = ledger.Key{Profile: o.Profile, Unit: o.Unit}
				}
			}
		}
	}
	a.surveying.underWay = s
	a.background.Go(func() {
		err := a.compare(ctx, s)
		a.mu.Lock()
		defer a.mu.Unlock()
		s.over, s.failure = true, err
		a.poke()
	})
}

// compare fails only if the cluster has not answered. A unit that cannot be compared for another reason waits.
func (a *Actor) compare(ctx context.Context, s *survey) (err error) {
	defer fault.Recover(&err)
	troubles := a.client.Unanswered()
	var census map[wire.Owner][]wire.OwnedObject
	if slices.ContainsFunc(s.units, func(u surveyed) bool { return u.task.ID.Feature != api.FeatureHelm }) {
		if census, err = apply.ListMarked(ctx, a.client, a.key); err != nil {
			return err
		}
	}
	for i := range s.units {
		u := &s.units[i]
		if u.task.ID.DeploymentType() != api.DeploymentLocal {
			u.Marked = slices.DeleteFunc(census[ledger.OwnerOf(u.task.Profile, u.task.ID)], func(h wire.OwnedObject) bool {
				holder, held := s.recorded[h.ObjectID]
				return held && holder != u.key() && !slices.ContainsFunc(u.Record.Objects, func(own wire.OwnedObject) bool { return own.ObjectID == h.ObjectID })
			})
		}
		namespace, name, _ := strings.Cut(u.task.ID.Name, "/")
		holder, held := s.recorded[api.ReleaseID(namespace, name)]
		// A release that another unit owns is that one's to compare.
		if u.asked && u.task.Inputs.Leaving || u.task.ID.Feature == api.FeatureHelm && held && holder != u.key() && len(u.Record.Objects) == 0 {
			continue
		}
		traces, err := u.task.Traces(ctx, u.Restored)
		u.vanished = err == nil && !slices.ContainsFunc(traces, func(t ledger.Marks) bool { return t.Live != "" })
		u.Finding = ledger.Compare(traces, u.asked)
		if err != nil {
			u.Reason = err.Error()
		} else if u.Ahead && u.paced && u.Reason == "" {
			// Left to itself, it would go back to the revision that it has until its turn.
			u.Reason = "it has had its update since the backup, and waits for its turn under maxUpdate"
		}
		if ctx.Err() != nil || a.client.Unanswered() != troubles {
			return cmp.Or(err, errUnanswered)
		}
	}
	return nil
}

func (a *Actor) concludeSurvey(s *survey, now time.Time) {
	if s.failure != nil {
		if a.surveying.failures == 0 {
			a.log.Warn("the cluster cannot be compared with the backup; trying again", "error", s.failure)
		}
		a.report.ComparisonFailure, a.stale = shorten(s.failure.Error()), true
		failures := a.surveying.failures + 1
		a.surveying = surveying{failures: failures, next: now.Add(clock.Backoff(failures, a.RetryBase))}
		return
	}
	a.surveying, a.report.ComparisonFailure = (surveying{}), ""
	if s.of != a.plan.Restored {
		return // The cluster has been deleted and added again.
	}
	var diverged []wire.Divergence
	first := a.plan.AwaitsComparison(&a.report)
	if !first {
		diverged = slices.Clone(a.report.Diverged)
	}
	for i := range s.units {
		u := &s.units[i]
		if u.orphan {
			if u.vanished {
				a.drop(&u.Record)
			}
			continue
		}
		diverged = slices.DeleteFunc(diverged, func(d wire.Divergence) bool { return keyOf(d) == u.key() })
		a.recordAdditions(u)
		if u.Reason != "" {
			diverged = append(diverged, wire.Divergence{
				Profile: u.task.Profile, Unit: u.task.ID, Reason: shorten(u.Reason), Inputs: u.task.Inputs, Paced: u.paced, Retry: u.retry, Asked: u.edit,
			})
			a.logOf(u.key(), "").Warn("the unit waits for `tender approve`", "reason", u.Reason)
		} else if u.Ahead {
			a.reconsider(u.key())
		}
	}
	a.setDiverged(diverged)
	if first && len(diverged) > 0 {
		a.discountEdits(a.targets(), true)
	}
	a.report.Compared, a.stale = s.of, true
}

// recordAdditions puts on a unit's record what it has made since the backup, so that it is kept if it is wanted and
// removed if not. Without its Hash, it still counts as added.
func (a *Actor) recordAdditions(u *surveyed) {
	a.amend(u.key(), func(o *wire.Outcome) {
		for _, h := range u.Marked {
			if !slices.ContainsFunc(o.Objects, func(held wire.OwnedObject) bool { return held.ObjectID == h.ObjectID }) {
				h.Hash = ""
				o.Objects = append(o.Objects, h)
			}
		}
	})
}
