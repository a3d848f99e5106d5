package fold

import (
	"iter"
	"slices"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// outcomes is a progress.Store that takes a tenth of the usual room.
type outcomes struct {
	// packed is sorted by profile and unit.
	packed []packedOutcome
	pools  *pools
	// drifted says that some unit has had a repair at some time.
	drifted bool
}

// packedOutcome relies on a unit's mostly ending alike on all its clusters, which then share the common part.
type packedOutcome struct {
	common      *wire.Outcome
	incarnation unique.Handle[types.UID]
	view        unique.Handle[api.Digest]
	stamp
	// rest is nil for a unit that has only ever succeeded at once.
	rest *outcomeRest
}

// stamp is a wire.Stamp in half the room.
type stamp struct {
	nanos int64
	// cause has no Nanos.
	cause unique.Handle[wire.Stamp]
}

func (s stamp) unpack() (at time.Time, change api.ChangeNumber, traceID string) {
	cause := s.cause.Value()
	return wire.Stamp{Nanos: s.nanos}.Time(), cause.Change, cause.TraceID
}

type outcomeRest struct {
	nextRetry time.Time
	// history has a stamp for each conclusion of the common part.
	history []stamp
	drift   api.Drift
}

func (o packedOutcome) equal(other packedOutcome) bool {
	a, b := o.rest, other.rest
	o.rest, other.rest = nil, nil
	if o != other || a == nil || b == nil {
		return o == other && a == b
	}
	return a.nextRetry.Equal(b.nextRetry) && slices.Equal(a.history, b.history) && a.drift == b.drift
}

// Record has nothing left to do, since the fold calls put before it tells the assessor.
func (*outcomes) Record(*wire.Outcome) {}

// put takes an entry in, and reports whether that may have changed anything.
func (all *outcomes) put(e Entry) (changed bool) {
	at, known := slices.BinarySearchFunc(all.packed, e.common, func(have packedOutcome, o *wire.Outcome) int { return compareUnits(have.common, o) })
	if e.common.State == api.StateRemoved {
		if known {
			all.packed = slices.Delete(all.packed, at, at+1)
		}
		return known
	}
	all.drifted = all.drifted || e.common.Drift.Repairs > 0
	packed := pack(e, all.pools)
	switch {
	case !known:
		all.packed = slices.Insert(all.packed, at, packed)
	case all.packed[at].equal(packed):
		return false
	default:
		all.packed[at] = packed
	}
	return true
}

func pack(e Entry, p *pools) packedOutcome {
	o := e.common
	packed := packedOutcome{common: p.common(e), incarnation: p.incarnations.make(e.Incarnation), view: p.views.make(e.View), stamp: p.stamp(e.Stamps[0])}
	if !o.NextRetry.IsZero() || len(o.History) > 0 || o.Drift.Repairs > 0 {
		packed.rest = &outcomeRest{o.NextRetry, make([]stamp, len(o.History)), o.Drift}
		for i, past := range e.Stamps[1:] {
			packed.rest.history[i] = p.stamp(past)
		}
	}
	return packed
}

// trimmed is an entry's common part without what a packedOutcome has of its own, and without what only workers read.
func trimmed(o *wire.Outcome) *wire.Outcome {
	common := *o
	common.NextRetry, common.Drift = time.Time{}, api.Drift{}
	common.Cleanup = nil
	// A unit's status shows only what was left, which similar clusters can share.
	if o.Cleanup != nil && len(o.Cleanup.Left) > 0 {
		common.Cleanup = &wire.Cleanup{Left: o.Cleanup.Left}
	}
	common.Objects = make([]wire.OwnedObject, len(o.Objects))
	for i, object := range o.Objects {
		common.Objects[i] = wire.OwnedObject{ObjectID: o.VisibleID(object), Version: object.Version, Stale: object.Stale, StaleSince: object.StaleSince}
	}
	return &common
}

func (o packedOutcome) unpack(to *wire.Outcome) {
	*to = *o.common
	to.Incarnation, to.Inputs.View = o.incarnation.Value(), o.view.Value()
	to.Time, to.Change, to.TraceID = o.stamp.unpack()
	if o.rest == nil {
		return
	}
	to.NextRetry, to.History, to.Drift = o.rest.nextRetry, slices.Clone(to.History), o.rest.drift
	for i, stamp := range o.rest.history {
		at, change, traceID := stamp.unpack()
		to.History[i].Time, to.History[i].Change, to.History[i].TraceID = metav1.NewTime(at), int64(change), traceID
	}
}

func (all *outcomes) Of(profile api.Key) map[api.UnitID]*wire.Outcome {
	some := all.packedOf(profile)
	if len(some) == 0 {
		return nil
	}
	byUnit, unpacked := all.pools.scratch.room(len(some))
	for i, packed := range some {
		packed.unpack(&unpacked[i])
		byUnit[packed.common.Unit] = &unpacked[i]
	}
	return byUnit
}

func (all *outcomes) packedOf(profile api.Key) []packedOutcome {
	from, to := span(all.packed, func(have *packedOutcome) int { return have.common.Profile.Compare(profile) })
	return all.packed[from:to]
}

// scratch is room for the outcomes that one assessment unpacks. Its pairs are dropped as soon as their cells are made.
type scratch struct {
	// open is false outside an assessment, since a query keeps what it has unpacked.
	open     bool
	byUnit   map[api.UnitID]*wire.Outcome
	outcomes []wire.Outcome
}

// room returns an empty map, which an open scratch uses again at the next call, and n outcomes to overwrite.
func (s *scratch) room(n int) (map[api.UnitID]*wire.Outcome, []wire.Outcome) {
	const most = 256
	if !s.open || len(s.outcomes)+n > most {
		return make(map[api.UnitID]*wire.Outcome, n), make([]wire.Outcome, n)
	}
	if s.byUnit == nil {
		s.byUnit, s.outcomes = map[api.UnitID]*wire.Outcome{}, make([]wire.Outcome, 0, most)
	}
	clear(s.byUnit)
	from := len(s.outcomes)
	s.outcomes = s.outcomes[:from+n]
	return s.byUnit, s.outcomes[from:]
}

func (s *scratch) close() { s.open, s.outcomes = false, s.outcomes[:0] }

func (all *outcomes) dropIncarnation(incarnation types.UID) {
	all.packed = slices.DeleteFunc(all.packed, func(o packedOutcome) bool { return o.incarnation.Value() == incarnation })
}

// Outcomes yields the outcomes of any incarnation, in the order of their profiles. A profile need not have a job.
func (c *Cluster) Outcomes() iter.Seq2[api.Key, map[api.UnitID]*wire.Outcome] {
	return func(yield func(api.Key, map[api.UnitID]*wire.Outcome) bool) {
		for rest := c.outcomes.packed; len(rest) > 0; {
			profile := rest[0].common.Profile
			units := c.outcomes.Of(profile)
			if !yield(profile, units) {
				return
			}
			rest = rest[len(units):]
		}
	}
}

// Drift counts the repairs of all a profile's units, and names the last.
func (c *Cluster) Drift(profile api.Key) (all api.Drift) {
	if !c.outcomes.drifted {
		return all
	}
	for _, o := range c.outcomes.packedOf(profile) {
		if o.rest == nil || o.rest.drift.Repairs == 0 || !c.Is(o.incarnation.Value()) {
			continue
		}
		all.Repairs += o.rest.drift.Repairs
		if o.rest.drift.LastRepairTime.After(all.LastRepairTime.Time) {
			all.LastObject, all.LastRepairTime = o.rest.drift.LastObject, o.rest.drift.LastRepairTime
		}
	}
	return all
}
