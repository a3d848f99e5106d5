package actor

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/ledger"
)

// outcome returns a copy of a unit's record, or a blank one.
func (a *Actor) outcome(key ledger.Key) wire.Outcome {
	stored := a.outcomes[key.Profile][key.Unit]
	if stored == nil {
		return wire.Outcome{Cluster: a.key, Incarnation: a.report.Incarnation, Profile: key.Profile, Unit: key.Unit, State: api.StatePending}
	}
	o := *stored
	o.Objects = slices.Clone(o.Objects)
	return o
}

// amend changes a unit's record and queues it for the store, unless nothing changed.
func (a *Actor) amend(key ledger.Key, change func(*wire.Outcome)) {
	before, o := a.outcome(key), a.outcome(key)
	if change(&o); reflect.DeepEqual(before, o) {
		return
	}
	if o.State != before.State || o.Inputs != before.Inputs || !o.NextRetry.Equal(before.NextRetry) || o.Time.IsZero() {
		o.Time = time.Now().UTC()
		o.History = chronicle(&before, &o)
	}
	a.put(&o)
}

func (a *Actor) drop(o *wire.Outcome) {
	a.put(&wire.Outcome{Cluster: a.key, Incarnation: o.Incarnation, Profile: o.Profile, Unit: o.Unit, State: api.StateRemoved, Time: time.Now().UTC()})
}

func (a *Actor) put(o *wire.Outcome) {
	last := a.outcomes[o.Profile][o.Unit]
	a.outcomes.Record(o)
	m := bus.Compose(a.traceOf(o, last == nil || last.State != o.State), a.bus, wire.OutcomeSubject(a.key, o.Profile, o.Unit), wire.TypeOutcome, o)
	if o.State == api.StateRemoved {
		m = m.Farewell()
	}
	a.stored, a.stale = a.writer.Queue(m), true
}

// tidy drops the records that hold nothing and that no job has a use for. One that holds something and has no job
// is an orphan, and stays.
func (a *Actor) tidy() {
	a.assess()
	for profile, units := range a.outcomes {
		for id, o := range units {
			key := ledger.Key{Profile: profile, Unit: id}
			if u, listed := a.units[key]; len(o.Objects) == 0 && a.runs[key] == nil && (!listed || u.Spec == nil) {
				a.drop(o)
			}
		}
	}
	for key := range a.memory {
		if _, listed := a.units[key]; !listed && a.runs[key] == nil {
			delete(a.memory, key)
		}
	}
	a.assess()
}

// reportFinished tells the planner of the tombstones and the slots of maxUpdate that it can let go, and of what fails.
func (a *Actor) reportFinished() {
	a.assess()
	busy := map[api.Key]bool{}
	for key := range a.runs {
		busy[key.Profile] = true
	}
	a.report.Finished, a.report.Failing = nil, nil
	for _, pair := range a.pairs {
		job := pair.Job
		if pair.Failing {
			a.report.Failing = append(a.report.Failing, job.Profile)
		}
		if job.Awaited() && pair.Done && !busy[job.Profile] && job.Leaving == (pair.State == api.StateRemoved) {
			if a.report.Finished == nil {
				a.report.Finished = map[api.Key]wire.PlanVersion{}
			}
			a.report.Finished[job.Profile] = job.Generation
		}
	}
	a.publishReport()
}

func (a *Actor) publishReport() {
	digest := wire.DigestOf(a.report)
	if digest == a.reported {
		return
	}
	m := bus.Compose(telemetry.Muted(telemetry.Continue(context.Background(), a.trace)), a.bus, wire.ReportSubject(a.key), wire.TypeReport, a.report)
	if a.report.Gone {
		m = m.Farewell()
	}
	a.reported, a.stored = digest, a.writer.Queue(m)
}
