package actor

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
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
	if o := a.amended(key, change); o != nil {
		a.put(o)
	}
}

// amended returns nil if nothing changed.
func (a *Actor) amended(key ledger.Key, change func(*wire.Outcome)) *wire.Outcome {
	before, o := a.outcomes[key.Profile][key.Unit], a.outcome(key)
	if before == nil {
		before = new(o)
	}
	change(&o)
	if o.State == before.State && o.Applied == before.Applied && reflect.DeepEqual(before, &o) {
		return nil
	}
	if o.State != before.State || o.Inputs != before.Inputs || !o.NextRetry.Equal(before.NextRetry) || o.Time.IsZero() {
		o.Time = time.Now().UTC()
		o.History = chronicle(before, &o)
	}
	return &o
}

// keep changes the record in memory alone.
func (a *Actor) keep(o *wire.Outcome) {
	o.Screened = true
	a.outcomes.Record(o)
	a.packedOutcomes = nil
	a.noteMoved(o.Profile)
}

func (a *Actor) drop(o *wire.Outcome) {
	a.put(&wire.Outcome{Cluster: a.key, Incarnation: o.Incarnation, Profile: o.Profile, Unit: o.Unit, State: api.StateRemoved, Time: time.Now().UTC(), Cleanup: ended(o.Cleanup)})
}

func (a *Actor) put(o *wire.Outcome) {
	last := a.outcomes[o.Profile][o.Unit]
	a.keep(o)
	if r := a.runs[ledger.Key{Profile: o.Profile, Unit: o.Unit}]; r != nil {
		r.noted = false
	}
	m := bus.Compose(a.traceOf(o, last == nil || last.State != o.State), a.bus, wire.OutcomeSubject(a.key, o.Profile, o.Unit), wire.TypeOutcome, o)
	if o.State == api.StateRemoved {
		m = m.WithTTL()
	}
	a.stored = a.writer.Queue(m)
}

// tidy drops the records that hold nothing and that no job has a use for. One that holds something and has no job
// is an orphan, and stays.
func (a *Actor) tidy() {
	a.assess()
	unused := func(key ledger.Key) bool {
		u, listed := a.units[key]
		return a.runs[key] == nil && (!listed || u.Spec == nil)
	}
	sweep := func(units map[api.UnitID]*wire.Outcome) {
		for _, o := range units {
			if len(o.Objects) == 0 && unused(ledger.Key{Profile: o.Profile, Unit: o.Unit}) {
				a.drop(o)
			}
		}
	}
	if a.all {
		for _, units := range a.outcomes {
			sweep(units)
		}
		for key, m := range a.memory {
			if a.units[key].Unit == nil && a.runs[key] == nil {
				m.awaitNothing()
				delete(a.memory, key)
			}
		}
	} else {
		for _, pair := range a.changed {
			sweep(a.outcomes[pair.Job.Profile])
		}
	}
	a.assess()
}

// reportFinished tells the planner of the tombstones and the slots of maxUpdate that it can let go, and of what fails.
func (a *Actor) reportFinished() {
	a.assess()
	busy := func(profile api.Key) bool {
		for key := range a.runs {
			if key.Profile == profile {
				return true
			}
		}
		return false
	}
	a.report.Finished, a.report.Failing, a.report.Changed = nil, nil, nil
	for i := range a.pairs {
		pair := &a.pairs[i]
		job := pair.Job
		if pair.Failing {
			a.report.Failing = append(a.report.Failing, job.Profile)
		}
		for j := range pair.Units {
			if u := &pair.Units[j]; u.Unsettled && u.Outcome != nil && u.Outcome.Changed != "" {
				a.report.Changed = append(a.report.Changed, contract.ChangedRelease{Cluster: a.key, Profile: job.Profile, Unit: u.ID, Message: u.Outcome.Changed})
			}
		}
		// A deletion that waits must not keep other clusters from their turn, which shows whether they lose as much.
		finished := pair.Done || pair.Deployed && !job.IsLeaving()
		if job.Awaited() && finished && !busy(job.Profile) && job.IsLeaving() == (pair.State == api.StateRemoved) {
			if a.report.Finished == nil {
				a.report.Finished = map[api.Key]wire.PlanVersion{}
			}
			a.report.Finished[job.Profile] = job.Generation
		}
	}
	a.reportRequests()
	a.publishReport()
}

func (a *Actor) publishReport() {
	if sameReport(&a.report, &a.reported) {
		return
	}
	m := bus.Compose(telemetry.Muted(telemetry.Continue(context.Background(), a.trace)), a.bus, wire.ReportSubject(a.key), wire.TypeReport, a.report)
	if a.report.Gone {
		m = m.WithTTL()
	}
	a.noteReported()
	a.stored = a.writer.Queue(m)
}

func (a *Actor) noteReported() {
	a.reported = a.report
	a.reported.Returned = maps.Clone(a.report.Returned)
}

// sameReport takes an empty map for none, as JSON does.
func sameReport(a, b *wire.Report) bool {
	if !maps.Equal(a.Finished, b.Finished) || !maps.Equal(a.Returned, b.Returned) || !slices.Equal(a.Failing, b.Failing) {
		return false
	}
	if a.Compared != b.Compared || a.ComparisonFailure != b.ComparisonFailure || !slices.Equal(a.Diverged, b.Diverged) {
		return false
	}
	sameRequest := func(x, y wire.UnitRequest) bool { return x.ID == y.ID && slices.Equal(x.Finalizers, y.Finalizers) }
	if !slices.EqualFunc(a.Requests, b.Requests, sameRequest) || !slices.Equal(a.Updating, b.Updating) || !slices.Equal(a.Changed, b.Changed) {
		return false
	}
	x, y := a.Connection, b.Connection
	if !x.LastSeen.Equal(y.LastSeen) || !x.Expiry.Equal(y.Expiry) {
		return false
	}
	x.LastSeen, x.Expiry = y.LastSeen, y.Expiry
	return x == y && a.Cluster == b.Cluster && a.Incarnation == b.Incarnation && a.Plan == b.Plan && a.Gone == b.Gone
}
