package fold

import (
	"time"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// DefaultAlertDelay outlasts the restart of a pod, or its move to another node.
	DefaultAlertDelay = 2 * time.Minute
	// rolloutDelays is how many alert delays a rollout may take. By default that is a Deployment's progress deadline.
	rolloutDelays = 5
)

// Addon is what alerts need to know of a pair. It is zero for a pair that leaves or is in DryRun.
type Addon struct {
	// Failure is work that has failed. Down is objects that were ready, and are not now. Both are mostly nil.
	Failure, Down *Fault
	// Wanted is false for the zero value.
	Wanted bool
	// Ready says that all the objects are known to be ready now.
	Ready bool
	// Unproven says that some unit has work to do, and that its last work has not succeeded. That is no ordinary update.
	Unproven bool
}

// Fault is something wrong with an add-on, which may yet pass by itself.
type Fault struct {
	Message string
	// Due is when it has lasted too long for that.
	Due time.Time
}

// IsDue is false for a nil fault.
func (f *Fault) IsDue(now time.Time) bool { return f != nil && !now.Before(f.Due) }

// addonOf judges a pair. Delay is how long objects that were ready may be unready outside a rollout.
func addonOf(pair *progress.Pair, delay time.Duration) Addon {
	if pair.Job.IsLeaving() || pair.Job.DryRun {
		return Addon{}
	}
	addon := Addon{Wanted: true, Ready: pair.Revision != nil, Unproven: pair.Revision == nil}
	if pair.Missing {
		addon.Failure = &Fault{Message: pair.Message, Due: pair.Job.Since}
	}
	for i := range pair.Units {
		u := &pair.Units[i]
		if u.Inputs.Leaving {
			continue
		}
		addon.Failure = earlier(addon.Failure, failureOf(u, delay))
		addon.Down = earlier(addon.Down, downOf(u, delay))
		addon.Ready = addon.Ready && isReady(u)
		addon.Unproven = addon.Unproven || !u.Done && !lastSucceeded(u)
	}
	return addon
}

func earlier(a, b *Fault) *Fault {
	if a == nil || b != nil && b.Due.Before(a.Due) {
		return b
	}
	return a
}

func failureOf(u *progress.Unit, delay time.Duration) *Fault {
	due := u.Status.LastTransitionTime.Time
	switch {
	case u.HasFailed(), u.Done && u.Outcome != nil && u.Outcome.Changed != "":
	case u.Status.State == api.StateFailed && u.Status.Attempts == 0:
		// A check of the profile's does not pass yet, as in any rollout.
		due = due.Add(rolloutDelays * delay)
	default:
		return nil
	}
	return &Fault{Message: u.ID.Name + ": " + u.Status.Message, Due: due}
}

// downOf is nil while the health is unknown, so a cluster that is out of reach has no add-on down.
func downOf(u *progress.Unit, delay time.Duration) *Fault {
	health := u.Status.Health
	if health == nil || health.State != api.HealthNotReady && health.State != api.HealthMissing || u.Outcome.Lapse == nil {
		return nil
	}
	if u.Outcome.Lapse.InRollout {
		delay *= rolloutDelays
	}
	return &Fault{Message: health.Message, Due: u.Outcome.Lapse.Since.Add(delay)}
}

// isReady takes a unit with no health for ready only once it is done. A rebuilt cluster has none on record either.
func isReady(u *progress.Unit) bool {
	if u.Status.Health == nil {
		return u.Done
	}
	return u.Status.Health.State == api.HealthReady
}

// lastSucceeded is false if that success was on a cluster that has been rebuilt since, which leaves objects with no health.
func lastSucceeded(u *progress.Unit) bool {
	o := u.Outcome
	if o == nil || o.Inputs.DryRun || o.Health == nil && len(o.Objects) > 0 {
		return false
	}
	return o.State == api.StateProvisioned || len(o.History) > 0 && o.History[0].State == api.StateProvisioned
}
