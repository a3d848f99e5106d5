package actor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/readiness"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
)

// linger is how long an actor with nothing to do stays awake.
const linger = time.Second

// sleep is the state of an actor that has put its jobs and outcomes away, which makes them a tenth of their size.
// Meanwhile it keeps its watches, probes the cluster, and has only the head of its plan.
type sleep struct {
	asleep bool
	// packedPlan is the plan in force. packedOutcomes is nil once the record has changed.
	packedPlan     packed
	packedOutcomes []packed
	// sleepAt is when to fall asleep, and workAt when a unit is next due. Either may be zero.
	sleepAt, workAt time.Time
}

// doze tends the connection, unless there is more to do. It returns when to look again.
func (a *Actor) doze(ctx context.Context, now time.Time) (next time.Time, dozing bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	al := &alarm{now: now}
	if a.roused.Load() || !a.workAt.IsZero() && al.due(a.workAt) {
		return time.Time{}, false
	}
	if a.plan != nil {
		a.tendLink(ctx, al)
	}
	if !a.sleepAt.IsZero() && al.due(a.sleepAt) {
		a.fallAsleep()
	}
	return al.next, true
}

func (a *Actor) fallAsleep() {
	a.sleepAt = (time.Time{})
	if a.asleep || len(a.runs) > 0 || a.plan == nil {
		return
	}
	a.assess()
	maps.DeleteFunc(a.memory, func(key ledger.Key, m *memory) bool { return m.isPlain(a.units[key]) })
	maps.DeleteFunc(a.rendered, func(_ renderKey, wants *ledger.Wants) bool { return wants.Unknown == 0 })
	if a.packedOutcomes == nil {
		var outcomes [][]byte
		for _, units := range a.outcomes {
			for _, o := range units {
				outcomes = append(outcomes, wire.Canonical(o))
			}
		}
		a.packedOutcomes = []packed{pack(outcomes...)}
	}
	head := *a.plan
	head.Jobs = nil
	a.asleep, a.plan, a.outcomes, a.assessment = true, &head, nil, assessment{stale: true}
	// A map keeps the room that it once needed.
	a.memory, a.rendered, a.runs = maps.Collect(maps.All(a.memory)), maps.Collect(maps.All(a.rendered)), map[ledger.Key]*run{}
}

// isPlain reports whether forgetting the memory of a unit would change nothing.
func (m *memory) isPlain(u standing) bool {
	if len(m.sighted)+len(m.fights) > 0 || m.remounted || m.damper != (readiness.Damper{}) {
		return false
	}
	return u.Unit == nil || u.Outcome == nil || u.Done && !u.Inputs.DryRun && !hasLeftovers(u.Outcome)
}

// hasLeftovers says that a unit which is done has objects to remove, or says why it cannot.
func hasLeftovers(o *wire.Outcome) bool {
	return o.Message != "" || slices.ContainsFunc(o.Objects, func(h wire.OwnedObject) bool { return h.Stale })
}

// awaken fails only for a record that the store gave and that cannot be read.
func (a *Actor) awaken() error {
	if !a.asleep {
		return nil
	}
	outcomes := progress.Outcomes{}
	var err error
	for _, some := range a.packedOutcomes {
		err = cmp.Or(err, unpack(some, wire.DecodeOutcome, outcomes.Record))
	}
	if err == nil && a.plan != nil {
		err = unpack(a.packedPlan, a.plans.Read, func(plan *wire.Plan) { a.plan = plan })
	}
	if err != nil {
		return fmt.Errorf("read the cluster's record: %w", err)
	}
	a.asleep, a.outcomes, a.stale = false, outcomes, true
	return nil
}
