package schedule

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Plan is a cluster's plan with the revisions that it names.
type Plan struct {
	*wire.Plan
	Revisions map[api.Digest]*wire.Revision
}

// Revision returns nil for an empty digest.
func (p Plan) Revision(digest api.Digest) *wire.Revision { return p.Revisions[digest] }

// Unit is one unit with its assessment. It is valid until the schedule next changes.
type Unit struct {
	*progress.Unit
	Pair *progress.Pair
}

// Key names the unit on its cluster.
func (u Unit) Key() ledger.Key { return ledger.Key{Profile: u.Pair.Job.Profile, Unit: u.ID} }

// IsCheck reports whether the unit is a list of checks, and so owns nothing.
func (u Unit) IsCheck() bool { return u.Spec != nil && u.Spec.Checks != nil }

// Target is all that it takes to render a unit.
type Target struct {
	ledger.Key
	// Revision's Tenant is as whom the work is done.
	Revision *wire.Revision
	// Spec is nil for a unit that its profile no longer lists.
	Spec   *wire.Unit
	View   api.Digest
	Inputs wire.Inputs
}

// Target is the unit as its job asks for it now.
func (u Unit) Target() Target {
	t := Target{Key: u.Key(), Revision: cmp.Or(u.Pair.Revision, &wire.Revision{}), Spec: u.Spec, View: u.Pair.Job.View, Inputs: u.Inputs}
	if tenant := u.Tenant(); tenant != t.Revision.Tenant {
		// The patches and checks of the profile's new owner must not run with the rights of the old one.
		t.Revision, t.Spec = &wire.Revision{Settings: wire.Settings{Tier: t.Revision.Tier, Tenant: tenant}}, nil
	}
	return t
}

// Tenant is as whom the unit is worked on. A tenant's objects are removed as that tenant, whoever has the profile by then.
func (u Unit) Tenant() api.Tenant {
	switch {
	case u.Inputs.Leaving && !u.IsCheck() && u.Outcome != nil && !u.Outcome.Tenant.IsZero():
		return u.Outcome.Tenant
	case u.Pair.Revision == nil:
		return u.Pair.Job.Tenant
	}
	return u.Pair.Revision.Tenant
}

// Units is the plan, the record and the report of one cluster, and the assessment that follows from the three.
type Units struct {
	Key api.Key
	// Now is the time. The caller sets it before other calls.
	Now time.Time
	// Plan is zero before the first Adopt, and has no jobs between Unload and Load.
	Plan Plan

	record   *record.Record
	report   wire.Report
	assessor *progress.Assessor
	pairs    []progress.Pair
	// changed has the positions of the pairs that the next pass is to look at, unless it is to look at all.
	changed []int
	all     bool
	index   pairIndex
	// tried has when each unit was last started, since the last call of ReconsiderWaiting.
	tried map[ledger.Key]time.Time
}

// Load takes in the outcomes, and the plan in force with its jobs. Before the first Adopt that is nil.
func (s *Units) Load(plan *wire.Plan, outcomes progress.Outcomes) {
	s.Plan.Plan, s.record = plan, record.New(s.Key, outcomes)
	revision := func(digest api.Digest) *wire.Revision { return s.Plan.Revision(digest) }
	s.assessor = progress.NewAssessor(progress.Facts{Plan: plan, Outcomes: outcomes, Revision: revision})
}

func (s *Units) unload() progress.Outcomes {
	// Keep only the entries that isDue will read.
	tried := map[ledger.Key]time.Time{}
	for key, at := range s.tried {
		if u, listed := s.Unit(key); listed && u.Outcome != nil && (!u.Done || u.Inputs.DryRun || hasLeftovers(u.Outcome)) {
			tried[key] = at
		}
	}
	outcomes, head := s.record.Outcomes(), *s.Plan.Plan
	head.Jobs = nil
	*s = Units{Key: s.Key, Now: s.Now, Plan: Plan{&head, s.Plan.Revisions}, report: s.report, tried: tried}
	return outcomes
}

func (s *Units) setPlan(plan Plan) {
	s.Plan = plan
	s.assessor.SetPlan(plan.Plan)
}

// Pairs assesses what has changed, notes that for the next pass, and returns all pairs in the plan's order.
func (s *Units) Pairs() []progress.Pair {
	s.assessor.SetReport(&s.report)
	changes := s.assessor.Update(time.Time{})
	s.pairs = changes.Apply(s.pairs)
	if changes.All {
		s.all, s.changed = true, nil
		s.index = pairIndex{traits: make([]pairTraits, len(s.pairs))}
	}
	for i := range changes.Pairs {
		s.noteChanged(changes.Pairs[i].Position)
		s.index.note(&changes.Pairs[i])
	}
	return s.pairs
}

func (s *Units) noteChanged(position int) {
	if at, listed := slices.BinarySearch(s.changed, position); !listed && !s.all {
		s.changed = slices.Insert(s.changed, at, position)
	}
}

// soleOwner returns a profile's position, if no other pair may own an object that has the name of one of these.
func (s *Units) soleOwner(profile api.Key, objects []wire.OwnedObject) (position int, sole bool) {
	pairs := s.Pairs()
	position, planned := s.assessor.Position(profile)
	return position, planned && !s.index.othersMayOwn(pairs, position, objects)
}

// Unit looks a unit up. A unit is listed if its job wants it, or has yet to remove it.
func (s *Units) Unit(key ledger.Key) (u Unit, listed bool) {
	pairs := s.Pairs()
	position, planned := s.assessor.Position(key.Profile)
	if !planned {
		return Unit{}, false
	}
	pair := &pairs[position]
	for i := range pair.Units {
		if pair.Units[i].ID == key.Unit {
			return Unit{&pair.Units[i], pair}, true
		}
	}
	return Unit{}, false
}

// LooksAtAll reports whether the pass looks at every pair, and not only at those that have changed.
func (s *Units) LooksAtAll() bool {
	s.Pairs()
	return s.all
}

// ChangedPairs lists the pairs that the pass looks at. So the end of one unit costs the same however many there are.
func (s *Units) ChangedPairs() (changed []*progress.Pair) {
	if s.LooksAtAll() {
		changed = make([]*progress.Pair, 0, len(s.pairs))
		for i := range s.pairs {
			changed = append(changed, &s.pairs[i])
		}
		return changed
	}
	for _, position := range s.changed {
		changed = append(changed, &s.pairs[position])
	}
	return changed
}

// ChangedUnits yields the units of ChangedPairs.
func (s *Units) ChangedUnits() iter.Seq[Unit] {
	return func(yield func(Unit) bool) {
		for _, pair := range s.ChangedPairs() {
			// The caller may enter something, which replaces the pair's list.
			units := pair.Units
			for i := range units {
				if !yield(Unit{&units[i], pair}) {
					return
				}
			}
		}
	}
}

// AllUnits yields every listed unit.
func (s *Units) AllUnits() iter.Seq[Unit] { return unitsOf(s.Pairs()) }

func unitsOf(pairs []progress.Pair) iter.Seq[Unit] {
	return func(yield func(Unit) bool) {
		for i := range pairs {
			for j := range pairs[i].Units {
				if !yield(Unit{&pairs[i].Units[j], &pairs[i]}) {
					return
				}
			}
		}
	}
}

// TakesWork reports whether the cluster as a whole may be worked on: it is reachable, not paused, and compared with any
// restored backup.
func (s *Units) TakesWork() bool {
	s.assessor.SetReport(&s.report)
	return s.assessor.Facts().Obstacle() == ""
}

// Outcome returns a unit's outcome, or a blank one. The caller must not edit it.
func (s *Units) Outcome(key ledger.Key) *wire.Outcome { return s.record.Of(key, s.report.Incarnation) }

// Enter adds an entry to a unit's record.
func (s *Units) Enter(key ledger.Key, entry record.Entry) {
	if changed := s.record.Enter(s.Outcome(key), entry, s.Now); changed != nil {
		s.assessor.Record(changed)
	}
}

func (s *Units) drop(o *wire.Outcome) { s.assessor.Record(s.record.Drop(o, s.Now)) }

// ReconsiderWaiting gives another try to each unit that is in conflict or has deletions waiting, and to each dry run.
func (s *Units) ReconsiderWaiting() {
	s.tried, s.all = nil, true
}

// Reconsider is ReconsiderWaiting for one unit.
func (s *Units) Reconsider(key ledger.Key) {
	delete(s.tried, key)
	s.lookAt(key.Profile)
}

// lookAt has the next pass look at a profile's pair.
func (s *Units) lookAt(profile api.Key) {
	if position, planned := s.assessor.Position(profile); planned {
		s.noteChanged(position)
		s.index.touch(position)
	}
}

// hasLeftovers reports whether a unit that is done has objects to remove, or says why it cannot. A kill may have left a
// request on record after its objects have gone.
func hasLeftovers(o *wire.Outcome) bool {
	return o.Message != "" || len(o.Requests) > 0 || ledger.HasStale(o.Objects)
}
