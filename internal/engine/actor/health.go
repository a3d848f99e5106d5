package actor

import (
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/drift"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/readiness"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// hasHealth reports whether the unit's objects are watched for their readiness.
func (u standing) hasHealth() bool { return u.Outcome != nil && !u.Inputs.Leaving && !u.Inputs.DryRun }

// wantReadiness adds the unit's objects that have a readiness.
func (w interests) wantReadiness(u standing) {
	for _, h := range u.Outcome.Objects {
		if readiness.Deployed(u.Outcome, h) && readiness.Applies(h.ObjectID) {
			w.add(h.ObjectID, drift.Interest{APIVersion: h.Version, Readiness: true, Label: apply.LabelOf(u.ID.Feature)})
		}
	}
}

// look says whether an object of the unit is ready.
func (a *Actor) look(unit api.UnitID) func(api.ObjectID) readiness.Status {
	if observer := a.observerOf(unit); observer != nil {
		return observer.Readiness
	}
	return func(api.ObjectID) readiness.Status {
		return readiness.Unknown("there is no way to the management cluster")
	}
}

func (a *Actor) observerOf(unit api.UnitID) *drift.Observer {
	if unit.DeploymentType() != api.DeploymentLocal {
		return a.observer
	}
	if !a.localUsable {
		return nil
	}
	return a.localObserver
}

// tendHealth writes the health that has changed, once the damper lets it.
func (a *Actor) tendHealth(al *alarm) {
	open := a.mayWatch()
	for key, u := range a.attendedUnits() {
		// A first deployment's health is written with its conclusion.
		if !open || !u.hasHealth() || u.Outcome.Health == nil && a.runs[key] != nil {
			continue
		}
		health := readiness.Of(u.Outcome, a.look(key.Unit))
		switch write, again := a.remember(key).damper.Decide(u.Outcome.Health, health, al.now); {
		case write:
			a.logHealth(key, u.Outcome.Health, health)
			a.amend(key, func(o *wire.Outcome) { o.Health = health })
		case !again.IsZero():
			al.due(again)
		}
	}
	a.assess()
}

func (a *Actor) logHealth(key ledger.Key, before, after *api.Health) {
	if before != nil && after != nil && before.State != after.State {
		a.logOf(key, a.outcomes[key.Profile][key.Unit].TraceID).Info("unit changed health", "health", after.State, "message", after.Message)
	}
}

// wrote has the objects watched from now on, and judged as the cluster has returned them.
func (r *run) wrote(objects []*kube.Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if observer := r.observerOf(r.key.Unit); observer != nil && r.plan != nil && r.ctx.Err() == nil {
		r.assess()
		r.tendWatches()
		for _, o := range objects {
			observer.Wrote(o)
		}
		r.poke()
	}
}

// concludeHealth spares a unit that was deployed a second write for its health. Upkeep goes through the damper.
func (r *run) concludeHealth(o *wire.Outcome) {
	switch {
	case o.Inputs.DryRun || o.Inputs.Leaving:
		o.Health = nil
	case r.begun:
		// Until a new rendering is deployed whole, the cluster has what an earlier one was made with.
		earlier := o.State != api.StateProvisioned || r.task.KeptRevision(o)
		o.Confidential = r.task.Confidential() || o.Confidential && earlier
		o.MakesSecrets = r.task.MakesSecrets() || o.MakesSecrets && earlier
		o.Health, r.remember(r.key).damper = readiness.Of(o, r.look(r.key.Unit)), readiness.Damper{}
	}
}
