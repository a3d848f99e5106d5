package record

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// These entries tell what has been seen on the cluster.

// Release is the revision that runs, or nil. Changed says what others have done to the release, if anything.
type Release struct {
	Running *wire.ReleaseState
	Changed string
}

func (e Release) apply(o *wire.Outcome, _ time.Time) { o.Release, o.Changed = e.Running, e.Changed }

// Health is the unit's health now.
type Health struct{ *api.Health }

func (e Health) apply(o *wire.Outcome, now time.Time) {
	o.Lapse = lapse(o, e.Health, now)
	o.Health = e.Health
}

// rolloutStart is how soon after a deployment a change of health is put down to it. An operator may take a while to act.
const rolloutStart = time.Minute

// lapse is the outcome's once it has the next health. The time for which the health was unknown does not count.
func lapse(o *wire.Outcome, next *api.Health, now time.Time) *wire.Lapse {
	switch {
	case o.Health == nil, next == nil, next.State == api.HealthReady:
		return nil
	case o.Health.State == api.HealthReady, o.Lapse != nil && o.Health.State == api.HealthUnknown && next.State != api.HealthUnknown:
		// Whole seconds let like clusters share their outcomes.
		return &wire.Lapse{Since: now.Truncate(time.Second), InRollout: o.State == api.StateProvisioning || now.Sub(o.Time) < rolloutStart}
	}
	return o.Lapse
}

// Unwatched is the message of a unit whose drift cannot be watched. It is empty once it can.
type Unwatched string

func (e Unwatched) apply(o *wire.Outcome, _ time.Time) { o.Message = string(e) }

// Repaired names an object that had drifted and was put back.
type Repaired api.ObjectID

func (e Repaired) apply(o *wire.Outcome, now time.Time) {
	o.Drift = api.Drift{Repairs: o.Drift.Repairs + 1, LastObject: api.ObjectID(e).String(), LastRepairTime: metav1.NewTime(now)}
}

// Mounted has the digest of the ConfigMaps and Secrets that a workload's pods were made with.
type Mounted struct {
	Workload api.ObjectID
	Content  api.Digest
}

func (e Mounted) apply(o *wire.Outcome, _ time.Time) {
	for i := range o.Objects {
		if o.Objects[i].ObjectID == e.Workload {
			o.Objects[i].Mounted = e.Content
		}
	}
}

// Rebuilt has a unit deployed again from nothing. Its list of objects stays, since a restored cluster may hold some.
type Rebuilt struct{}

func (Rebuilt) apply(o *wire.Outcome, _ time.Time) {
	o.Inputs, o.State, o.Message = wire.Inputs{}, api.StatePending, ""
	o.Applied, o.Release, o.Changed, o.Health, o.Lapse = "", nil, "", nil, nil
	for i := range o.Objects {
		o.Objects[i].Fields, o.Objects[i].Hash, o.Objects[i].Mounted = "", "", ""
	}
}
