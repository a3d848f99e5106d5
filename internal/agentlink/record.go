package agentlink

import (
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
)

// Retime replaces each time in the update that is set. It copies what an outcome or report may share with others.
// An outcome's NextRetry keeps its distance from the outcome's Time, since that distance has a meaning.
func (u *Update) Retime(convert func(time.Time) time.Time) {
	retime := func(t *time.Time) {
		if !t.IsZero() {
			*t = convert(*t).UTC()
		}
	}
	for i := range u.Entries {
		retimeOutcome(&u.Entries[i].Outcome, retime)
	}
	if u.Report == nil {
		return
	}
	u.Report = new(*u.Report)
	retime(&u.Report.Connection.FailingSince)
	retime(&u.Report.Connection.LastSeen)
	u.Report.Facts = maps.Clone(u.Report.Facts)
	for observer, fact := range u.Report.Facts {
		retime(&fact.Since)
		u.Report.Facts[observer] = fact
	}
}

func retimeOutcome(o *wire.Outcome, retime func(*time.Time)) {
	wait := o.NextRetry.Sub(o.Time)
	retime(&o.Time)
	if !o.NextRetry.IsZero() {
		const longest = 24 * time.Hour
		o.NextRetry = o.Time.Add(min(max(wait, 0), longest))
	}
	retime(&o.Drift.LastRepairTime.Time)
	o.History = slices.Clone(o.History)
	for i := range o.History {
		retime(&o.History[i].Time.Time)
	}
	if o.Cleanup != nil {
		o.Cleanup = new(*o.Cleanup)
		retime(&o.Cleanup.Time)
	}
	if o.Lapse != nil {
		o.Lapse = new(*o.Lapse)
		retime(&o.Lapse.Since)
	}
}
