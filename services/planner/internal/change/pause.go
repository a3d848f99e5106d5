package change

import (
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// longestReason keeps plans small, each of which repeats it.
const longestReason = 200

func pauseKey(scope api.Scope) api.Key {
	name := "fleet"
	if scope != (api.Scope{}) {
		name = "pause-" + string(wire.DigestOf(scope)[:12])
	}
	return api.Key{Kind: api.KindPause, Name: name}
}

// Pause stops work from starting within a scope.
func (d *Draft) Pause(request contract.PauseRequest, by string) {
	if len(request.Reason) > longestReason {
		d.Refuse(api.Key{}, "reason", "has %d bytes, and may have %d", len(request.Reason), longestReason)
		return
	}
	key, pause := pauseKey(request.Scope), api.New(api.KindPause).(*api.Pause)
	pause.Name, pause.Spec = key.Name, api.PauseSpec{Scope: request.Scope, By: by, Reason: request.Reason}
	effect := d.store(&catalog.Entry{Object: pause})
	if effect != contract.Unchanged {
		effect = contract.Paused
	}
	d.report(key, effect)
}

// Resume ends the pause of just this scope.
func (d *Draft) Resume(scope api.Scope) {
	key, effect := pauseKey(scope), contract.NotFound
	if d.Forget(key) {
		effect = contract.Resumed
	}
	d.report(key, effect)
}
