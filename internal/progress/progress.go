// Package progress says where the work on one cluster stands. The deployer reads from it what may run, and the status
// service what to show, so the two cannot disagree. It does no I/O.
package progress

import (
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Store holds the last outcome of each unit of one cluster. It holds none that is Removed.
type Store interface {
	// Record takes an outcome in. An outcome that is Removed ends the unit's record.
	Record(*wire.Outcome)
	// Of returns the outcomes of a profile's units. The caller must not change them.
	Of(profile api.Key) map[api.UnitID]*wire.Outcome
}

// Outcomes is the plain Store. The status service has a more compact one.
type Outcomes map[api.Key]map[api.UnitID]*wire.Outcome

// Of implements Store.
func (o Outcomes) Of(profile api.Key) map[api.UnitID]*wire.Outcome { return o[profile] }

// Record implements Store.
func (o Outcomes) Record(outcome *wire.Outcome) {
	if outcome.State == api.StateRemoved {
		delete(o[outcome.Profile], outcome.Unit)
		if len(o[outcome.Profile]) == 0 {
			delete(o, outcome.Profile)
		}
		return
	}
	if o[outcome.Profile] == nil {
		o[outcome.Profile] = map[api.UnitID]*wire.Outcome{}
	}
	o[outcome.Profile][outcome.Unit] = outcome
}

// Facts is all that is known of one cluster.
type Facts struct {
	Plan *wire.Plan
	// Revision returns nil for a revision that is not at hand, which leaves its job Pending.
	Revision func(api.Digest) *wire.Revision
	// Report may be nil. A report or an outcome of another incarnation counts as none.
	Outcomes Store
	Report   *wire.Report
	// Unserved says that the cluster's shard has no worker.
	Unserved bool
}

// jobFacts adds the outcomes of the job that is being assessed.
type jobFacts struct {
	Facts
	recorded map[api.UnitID]*wire.Outcome
}

// Pair is one profile on one cluster.
type Pair struct {
	Job *wire.Job
	// Position is the job's index in the plan.
	Position int
	// Revision is nil while a first deployment waits for its turn.
	Revision *wire.Revision
	// Units are the wanted ones in list order, and then those that leave.
	Units []Unit
	// State is that of the worst unit, or Removed for a withdrawal that is over.
	State api.State
	// Message gives a reason that is no single unit's.
	Message string
	// Done says that nothing is left to do: all is Provisioned, or withdrawn, or in DryRun reported.
	Done bool
	// Deployed is like Done, but ignores deletions that wait and releases that others have changed.
	Deployed bool
	// Failing says that a unit has failed, and may be being tried again.
	Failing bool
	// Diverged says that a unit waits for approval since a restore.
	Diverged bool
	// Ready says that the pair and all its prerequisites are Provisioned as now wanted, so dependents may start.
	Ready bool
	// WaitsFor is the first prerequisite that is not ready or, for a withdrawal, a dependent that is still there.
	WaitsFor api.Key
	// Missing says that WaitsFor does not exist.
	Missing bool
	// LacksRoles says that the profile is a tenant's, and that no RoleRequest of that tenant selects the cluster.
	LacksRoles bool
}

// LacksRevision reports whether the job names a revision that was not at hand.
func (p *Pair) LacksRevision() bool { return p.Revision == nil && p.Job.Revision != "" }

// WorstUnit is the first unit that is not finished and has the pair's state, or nil.
func (p *Pair) WorstUnit() *Unit {
	for i := range p.Units {
		if u := &p.Units[i]; !u.Finished() && u.Status.State == p.State {
			return u
		}
	}
	return nil
}

// Unit is one unit of a pair.
type Unit struct {
	ID api.UnitID
	// Spec is nil for a unit that its profile no longer lists.
	Spec   *wire.Unit
	Inputs wire.Inputs
	// Outcome is the last outcome, which may be for other inputs, or nil.
	Outcome *wire.Outcome
	Status  api.UnitStatus
	// Done says that the unit needs no more work, though it may have Requests.
	Done bool
	// Requests are the deletions that its worker holds back, once it has done all else.
	Requests []contract.DeletionRequest
	// Unsettled says that the cluster is not as wanted, though the unit is Done. Its status says why.
	Unsettled bool
	// Turn says that the unit is not done and nothing else comes first.
	Turn bool
	// Lasting says that the unit has failed and only a change can help.
	Lasting bool
	// Retried says that the unit has failed, and that a user has since asked for another try.
	Retried bool
	// Diverged says that the unit waits for approval since a restore.
	Diverged bool
}

// Finished reports whether the cluster has the unit as wanted, and none of the objects that the unit has dropped.
func (u *Unit) Finished() bool { return u.Done && !u.Unsettled && len(u.Requests) == 0 }

// Current reports whether the last outcome is for what is asked now.
func (u *Unit) Current() bool { return u.Outcome != nil && u.Outcome.Inputs == u.Inputs }

// HasHold reports whether the planner has decided the unit's state, so that no worker runs the unit.
func (u *Unit) HasHold() bool { return u.Spec != nil && u.Spec.Hold != nil }

// Chart is zero for a unit that is no release.
func (u *Unit) Chart() contract.ChartOrigin {
	if u.Spec == nil || u.Spec.Release == nil {
		return contract.ChartOrigin{}
	}
	return u.Spec.Release.Origin
}

// severity lists the states from the best to the worst.
var severity = []api.State{
	api.StateRemoved, api.StateProvisioned, api.StatePending, api.StateBlocked, api.StateRemoving,
	api.StateProvisioning, api.StateConflict, api.StateFailed,
}

// Worse returns the worse of two states.
func Worse(a, b api.State) api.State {
	if slices.Index(severity, b) > slices.Index(severity, a) {
		return b
	}
	return a
}
