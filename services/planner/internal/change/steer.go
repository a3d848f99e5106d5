package change

import (
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// longestReason keeps plans small, each of which repeats it.
const longestReason = 200

// Pause stops work from starting within a scope.
func (d *Draft) Pause(request contract.PauseRequest, by string) {
	if len(request.Reason) > longestReason {
		d.Refuse(api.Key{}, "reason", "has %d bytes, and may have %d", len(request.Reason), longestReason)
		return
	}
	if !d.maySteerPause(request.Scope) {
		return
	}
	key, pause := catalog.PauseKey(request.Scope), api.New(api.KindPause).(*api.Pause)
	tenancy.Stamp(pause, d.tenant)
	pause.Name, pause.Spec = key.Name, api.PauseSpec{Scope: request.Scope, By: by, Reason: request.Reason}
	effect := d.Put(&catalog.Entry{Object: pause})
	if effect != contract.Unchanged {
		effect = contract.Paused
	}
	d.Report(key, effect)
}

// Resume ends the pause of just this scope.
func (d *Draft) Resume(scope api.Scope) {
	if !d.maySteerPause(scope) {
		return
	}
	key, effect := catalog.PauseKey(scope), contract.NotFound
	if d.Forget(key) {
		effect = contract.Resumed
	}
	d.Report(key, effect)
}

// maySteerPause lets a tenant pause and resume its own profiles, unless the platform has paused them.
func (d *Draft) maySteerPause(scope api.Scope) bool {
	pause := d.stored.Get(catalog.PauseKey(scope))
	switch {
	case d.tenant.IsZero(), pause != nil && api.TenantOf(pause.Object) == d.tenant:
		return true
	case !scope.Profile.Kind.IsProfile():
		d.Forbid(api.Key{}, "a tenant may pause and resume only its own profiles; name one")
	case d.RefuseOthers(scope.Profile):
	case pause != nil && api.TenantOf(pause.Object).IsZero():
		d.Forbid(scope.Profile, "was paused by the platform, and only an admin may change that")
	default:
		return true
	}
	return false
}

// Steer makes a change of what acts on plans alone. With no results there is nothing to act on, and so no change.
func (d *Draft) Steer(steering wire.Steering, results []contract.Result) {
	if len(results) > 0 {
		d.change.Steering, d.Verdict.Results = steering, results
	}
}
