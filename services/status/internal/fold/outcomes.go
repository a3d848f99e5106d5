package fold

import (
	"cmp"
	"iter"
	"slices"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// outcomes is a progress.Store that takes a tenth of the usual room.
type outcomes struct {
	// packed is sorted by profile and unit.
	packed []packedOutcome
	pools  *pools
}

// packedOutcome relies on a unit's mostly ending alike on all its clusters, which then share the common part.
type packedOutcome struct {
	common      *wire.Outcome
	incarnation unique.Handle[types.UID]
	view        unique.Handle[api.Digest]
	time        time.Time
	// rest is nil for a unit that has only ever succeeded at once.
	rest *outcomeRest
}

type outcomeRest struct {
	nextRetry time.Time
	history   []api.Conclusion
	drift     api.Drift
}

func (all *outcomes) Record(o *wire.Outcome) {
	at, known := slices.BinarySearchFunc(all.packed, o, func(have packedOutcome, o *wire.Outcome) int {
		return cmp.Or(have.common.Profile.Compare(o.Profile), have.common.Unit.Compare(o.Unit))
	})
	switch {
	case o.State == api.StateRemoved && known:
		all.packed = slices.Delete(all.packed, at, at+1)
	case o.State == api.StateRemoved:
	case known:
		all.packed[at] = pack(o, all.pools)
	default:
		all.packed = slices.Insert(all.packed, at, pack(o, all.pools))
	}
}

// pack leaves out the cluster's key, and what only workers read.
func pack(o *wire.Outcome, p *pools) packedOutcome {
	packed := packedOutcome{incarnation: unique.Make(o.Incarnation), view: unique.Make(o.Inputs.View), time: o.Time}
	if !o.NextRetry.IsZero() || o.History != nil || o.Drift.Repairs > 0 {
		packed.rest = &outcomeRest{o.NextRetry, slices.Clone(o.History), o.Drift}
		for i := range packed.rest.history {
			c := &packed.rest.history[i]
			c.State, c.Message, c.TraceID = pooled(p, c.State), p.text(c.Message), p.text(c.TraceID)
		}
	}
	common := *o
	common.Cluster, common.Incarnation, common.Inputs.View, common.Time = api.Key{}, "", "", time.Time{}
	common.NextRetry, common.History, common.Drift = time.Time{}, nil, api.Drift{}
	common.Applied, common.Cleanup = "", nil
	// A unit's status shows only what was left, which similar clusters can share.
	if o.Cleanup != nil && len(o.Cleanup.Left) > 0 {
		common.Cleanup = &wire.Cleanup{Left: o.Cleanup.Left}
	}
	common.Objects = make([]wire.OwnedObject, len(o.Objects))
	for i, object := range o.Objects {
		common.Objects[i] = wire.OwnedObject{ObjectID: o.VisibleID(object), Version: object.Version, Stale: object.Stale, StaleSince: object.StaleSince}
	}
	packed.common = p.outcome(&common)
	return packed
}

func (all *outcomes) Of(profile api.Key) map[api.UnitID]*wire.Outcome {
	some := all.packedOf(profile)
	if len(some) == 0 {
		return nil
	}
	byUnit, unpacked := make(map[api.UnitID]*wire.Outcome, len(some)), make([]wire.Outcome, len(some))
	for i, packed := range some {
		o := &unpacked[i]
		*o = *packed.common
		o.Incarnation, o.Inputs.View, o.Time = packed.incarnation.Value(), packed.view.Value(), packed.time
		if rest := packed.rest; rest != nil {
			o.NextRetry, o.History, o.Drift = rest.nextRetry, rest.history, rest.drift
		}
		byUnit[o.Unit] = o
	}
	return byUnit
}

func (all *outcomes) packedOf(profile api.Key) []packedOutcome {
	from, _ := slices.BinarySearchFunc(all.packed, profile, func(have packedOutcome, profile api.Key) int { return have.common.Profile.Compare(profile) })
	to := from
	for to < len(all.packed) && all.packed[to].common.Profile == profile {
		to++
	}
	return all.packed[from:to]
}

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
