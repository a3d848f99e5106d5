package fleet

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// packedOutcome is an outcome in a tenth of its room: a unit mostly ends alike on all its clusters, which share that part.
type packedOutcome struct {
	common      *wire.Outcome
	incarnation types.UID
	view        api.Digest
	time        time.Time
	// rest is nil for a unit that has only ever succeeded at once.
	rest *outcomeRest
}

type outcomeRest struct {
	nextRetry time.Time
	history   []api.Conclusion
	drift     api.Drift
}

// outcomes has the last of each unit of one cluster, by profile and unit. It has none that is Removed.
type outcomes []packedOutcome

func (all *outcomes) record(o *wire.Outcome, p *pools) {
	at, known := slices.BinarySearchFunc(*all, o, func(have packedOutcome, o *wire.Outcome) int {
		return cmp.Or(have.common.Profile.Compare(o.Profile), have.common.Unit.Compare(o.Unit))
	})
	switch {
	case o.State == api.StateRemoved && known:
		*all = slices.Delete(*all, at, at+1)
	case o.State == api.StateRemoved:
	case known:
		(*all)[at] = pack(o, p)
	default:
		*all = slices.Insert(*all, at, pack(o, p))
	}
}

// pack leaves out what only the deployer reads.
func pack(o *wire.Outcome, p *pools) packedOutcome {
	packed := packedOutcome{incarnation: pooled(p, o.Incarnation), view: pooled(p, o.Inputs.View), time: o.Time}
	if !o.NextRetry.IsZero() || o.History != nil || o.Drift.Repairs > 0 {
		packed.rest = &outcomeRest{o.NextRetry, slices.Clone(o.History), o.Drift}
		for i := range packed.rest.history {
			c := &packed.rest.history[i]
			c.State, c.Message, c.TraceID = pooled(p, c.State), p.text(c.Message), p.text(c.TraceID)
		}
	}
	common := *o
	common.Cluster, common.Incarnation, common.Inputs.View, common.Time = api.Key{}, "", "", time.Time{}
	common.NextRetry, common.History, common.Drift, common.Applied = time.Time{}, nil, api.Drift{}, ""
	common.Cleanup = leftOnly(o.Cleanup)
	common.Objects = make([]wire.OwnedObject, len(o.Objects))
	for i, h := range o.Objects {
		common.Objects[i] = wire.OwnedObject{ObjectID: o.VisibleID(h), Version: h.Version, Stale: h.Stale, StaleSince: h.StaleSince}
	}
	packed.common = p.outcome(&common)
	return packed
}

// of returns those of one profile.
func (all outcomes) of(profile api.Key) outcomes {
	from, _ := slices.BinarySearchFunc(all, profile, func(have packedOutcome, profile api.Key) int { return have.common.Profile.Compare(profile) })
	to := from
	for to < len(all) && all[to].common.Profile == profile {
		to++
	}
	return all[from:to]
}

type store struct {
	*member
	pools *pools
}

func (s store) Record(o *wire.Outcome) { s.outcomes.record(o, s.pools) }

func (s store) Of(profile api.Key) map[api.UnitID]*wire.Outcome {
	some := s.outcomes.of(profile)
	unpacked, whole := make(map[api.UnitID]*wire.Outcome, len(some)), make([]wire.Outcome, len(some))
	for i, packed := range some {
		o := &whole[i]
		*o = *packed.common
		o.Cluster, o.Incarnation, o.Inputs.View, o.Time = s.key, packed.incarnation, packed.view, packed.time
		if rest := packed.rest; rest != nil {
			o.NextRetry, o.History, o.Drift = rest.nextRetry, rest.history, rest.drift
		}
		unpacked[o.Unit] = o
	}
	return unpacked
}
