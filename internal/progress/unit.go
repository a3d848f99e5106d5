package progress

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Messages that Sveltos's users know.
const (
	// MessageDryRun is that of a unit whose report is made.
	MessageDryRun    = "mode is DryRun. Nothing is reconciled"
	messageExhausted = "the maximum number of consecutive errors has been reached"
)

// atomicAttempts is how often an atomic upgrade is tried by default. Each attempt disturbs what runs, twice.
const atomicAttempts = 3

// unit makes a unit with the state of its own outcome. What it waits for is added later.
func (f *jobFacts) unit(pair *Pair, id api.UnitID, spec *wire.Unit, inputs wire.Inputs) Unit {
	u := Unit{ID: id, Spec: spec, Inputs: inputs, Status: api.UnitStatus{Feature: id.Feature, Name: id.Name, State: api.StatePending}}
	u.Status.TraceID = pair.Job.TraceID() // It stands until the unit has an outcome of this work.
	if outcome := f.recorded[id]; outcome != nil && outcome.Incarnation == f.Plan.Incarnation {
		u.Outcome, u.Status.Drift = outcome, outcome.Drift
		u.Status.Health = f.health(outcome, inputs)
		if outcome.Release != nil {
			u.Status.Revision = outcome.Release.Revision
		}
	}
	if reason := f.divergence(pair.Job, id); reason != "" {
		u.Diverged, u.Status.State, u.Status.Message = true, api.StateBlocked, "waits for `tender approve`: "+reason
		return u
	}
	if spec != nil && spec.Hold != nil {
		u.Status.State, u.Status.Message = spec.Hold.State, spec.Hold.Message
		u.Done = spec.Hold.State == api.StateProvisioned
		u.Lasting = spec.Hold.State == api.StateFailed && !spec.Hold.Retried
		return u
	}
	if !u.Current() {
		return u
	}
	u.Retried = u.Outcome.State == api.StateFailed && u.Outcome.Retry < pair.Job.Retry
	if u.Retried {
		return u
	}
	o := u.Outcome
	u.Status.State, u.Status.Message, u.Status.Attempts = o.State, o.Message, o.Attempts
	u.Status.LastTransitionTime, u.Status.TraceID = metav1.NewTime(o.Time), o.TraceID
	switch {
	case o.State == api.StateProvisioned && inputs.DryRun:
		u.Done, u.Status.State, u.Status.Message = true, api.StatePending, MessageDryRun
	case o.State == api.StateProvisioned:
		u.Done = true
	case o.State != api.StateFailed:
	case o.NextRetry.IsZero():
		u.Lasting = true
	case exhausted(pair.Revision, &u):
		u.Lasting, u.Status.Message = true, messageExhausted+": "+o.Message
	case o.NextRetry.After(o.Time):
		u.Status.NextRetryTime = metav1.NewTime(o.NextRetry)
	}
	// A unit with requests runs again with every plan. Its requests still stand while it does.
	if !inputs.DryRun && (o.State == api.StateProvisioned || len(o.Requests) > 0 && !u.failing()) {
		u.showDeletions(pair.Job)
	}
	if u.Done && !inputs.DryRun && !inputs.Leaving {
		u.showUnsettled()
	}
	return u
}

// showUnsettled keeps a unit that has done its work from being called Provisioned while the cluster differs.
func (u *Unit) showUnsettled() {
	switch {
	case u.Outcome.Changed != "":
		u.Unsettled, u.Status.State, u.Status.Message = true, api.StateBlocked, DescribeChanged(u.Outcome.Changed)
	case len(u.Requests) == 0 && u.prunes():
		u.Unsettled, u.Status.State = true, api.StateRemoving
	}
}

func (u *Unit) prunes() bool {
	return u.Outcome != nil && slices.ContainsFunc(u.Outcome.Objects, func(o wire.OwnedObject) bool { return o.Stale })
}

// DescribeChanged adds the remedy to what others have done to a release.
func DescribeChanged(changed string) string {
	return "the release was changed by others: " + changed + "; `tender redeploy` writes what is wanted again"
}

// divergence says why a unit waits since a restore, or "".
func (f Facts) divergence(job *wire.Job, id api.UnitID) string {
	if f.Report == nil || job.DryRun || f.Plan.AwaitsComparison(f.Report) {
		return ""
	}
	if job.AwaitsSlot() && job.Approved > f.Report.Compared {
		return "" // It now waits only for its slot.
	}
	for _, d := range f.Report.Diverged {
		if d.Profile == job.Profile && d.Unit == id {
			return d.Reason
		}
	}
	return ""
}

// exhausted reports whether a unit has used up its attempts. That is derived and not recorded, so that raising the limit resumes the work.
func exhausted(revision *wire.Revision, u *Unit) bool {
	if u.Inputs.Leaving || u.Inputs.DryRun || u.Spec.Checks != nil {
		return false
	}
	if revision.MaxFailures == 0 {
		return u.Outcome.Undone >= atomicAttempts
	}
	return u.Outcome.Attempts >= revision.MaxFailures
}

// failing is true during a retry too, so that the states of the units after it do not flap.
func (u *Unit) failing() bool {
	return u.Status.State == api.StateFailed || u.Status.State == api.StateConflict || u.Status.Attempts > 0
}

// admit gives the unit its turn, or the reason why it has none. A unit's own failure says more than any such reason.
func (u *Unit) admit(closed gate) {
	switch {
	case u.Done, u.Diverged, u.HasHold() && !u.Inputs.Leaving:
	case closed == gate{}:
		u.Turn = true
	case u.Status.State == api.StateFailed || u.Status.State == api.StateConflict:
		u.Status.NextRetryTime = metav1.Time{}
	default:
		u.Status.State, u.Status.Message = closed.state, closed.message
	}
}

// takeTurns gives each unit its turn, or a reason to wait, in the order of its feature's list. Features do not wait for each other.
func takeTurns(units []Unit, revision *wire.Revision, closed gate) {
	next := map[api.Feature]gate{}    // What holds back the feature's next unit.
	anyOpen := map[api.Feature]gate{} // What holds back its health checks, which no continueOnError gets past.
	for i := range units {
		u, feature := &units[i], units[i].ID.Feature
		if u.ID.Name == wire.ValidateHealths && u.Spec.Checks != nil {
			next[feature] = anyOpen[feature]
		}
		u.admit(cmp.Or(closed, next[feature]))
		if u.Done || i == len(units)-1 {
			continue
		}
		behind, passable := pending("waits for %s", u.ID.Name), u.Inputs.DryRun
		switch {
		case u.Status.State == api.StateConflict:
			behind, passable = blocked("waits for %s, which is in conflict", u.ID.Name), passable || revision.ContinueOnConflict
		case u.failing():
			behind, passable = blocked("waits for %s, which has failed", u.ID.Name), passable || revision.ContinueOnError
		}
		anyOpen[feature] = cmp.Or(anyOpen[feature], behind)
		if !passable || u.Spec.Checks != nil {
			next[feature] = cmp.Or(next[feature], behind)
		}
	}
}

// health is the recorded health while a worker watches the cluster, and Unknown otherwise. Deriving that spares a write
// for each unit when a cluster goes away.
func (f Facts) health(o *wire.Outcome, inputs wire.Inputs) *api.Health {
	if o.Health == nil || inputs.DryRun || inputs.Leaving {
		return nil
	}
	obstacle := f.Obstacle()
	if obstacle == "" {
		return o.Health
	}
	unknown := &api.Health{State: api.HealthUnknown, Message: obstacle}
	for _, h := range o.Objects {
		if !h.Stale && !h.IsRelease() {
			unknown.Unready = append(unknown.Unready, h.Health(api.HealthUnknown, ""))
		}
	}
	return unknown
}
