package progress

import (
	"cmp"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// failedAttempts in a row make a unit count as failed, for its stage and for alerts. Fewer may be a passing fault, such as a webhook that
// is still starting.
const failedAttempts = 3

// Standing sums the pair up for its promotion. The last standing may be zero, or of another generation.
func (p *Pair) Standing(last wire.Standing) wire.Standing {
	if last.Generation != p.Job.Generation {
		last = wire.Standing{Generation: p.Job.Generation}
	}
	next := last
	var message string
	next.State, message = p.standingState()
	next.Message = cmp.Or(message, last.Message)
	if next.State == wire.StandingReady {
		next.WasReady = true
	} else if next.State != wire.StandingProgressing && last.WasReady {
		next.WasReady = false
		next.Lapses++
	}
	return next
}

func (p *Pair) standingState() (state wire.StandingState, message string) {
	state = wire.StandingProgressing
	if p.Done && p.Ready {
		state = wire.StandingReady
	}
	for i := range p.Units {
		u := &p.Units[i]
		switch of, why := u.standingState(); {
		case of == wire.StandingFailed:
			return of, u.ID.Name + ": " + why
		case of == wire.StandingNotReady && message == "":
			state, message = of, u.ID.Name+": "+why
		case of == wire.StandingProgressing && state == wire.StandingReady:
			state = of
		}
	}
	return state, message
}

// HasFailed is false for a failure that may be a passing one.
func (u *Unit) HasFailed() bool {
	unresolved := u.HasHold() && u.Status.State == api.StateFailed
	return u.Lasting || unresolved || u.Status.State == api.StateConflict || u.Status.Attempts >= failedAttempts
}

func (u *Unit) standingState() (wire.StandingState, string) {
	status, health := &u.Status, u.Status.Health
	switch {
	case u.HasFailed():
		return wire.StandingFailed, status.Message
	case status.State == api.StateFailed && status.Attempts == 0:
		return wire.StandingNotReady, status.Message // A check does not pass yet.
	case u.Unsettled && u.Outcome != nil && u.Outcome.Changed != "":
		return wire.StandingNotReady, status.Message
	case !u.Finished() || health != nil && health.State == api.HealthUnknown:
		return wire.StandingProgressing, ""
	case health != nil && health.State != api.HealthReady:
		return wire.StandingNotReady, health.Message
	}
	return wire.StandingReady, ""
}
