package progress

import (
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
)

// Stuck reports whether one of a cluster's pairs is not done, and would stay so without an edit or a command. What waits
// for an approval, a pause or its turn under maxUpdate is not stuck. In doubt, Stuck is false.
func (f Facts) Stuck(pairs []Pair, pair *Pair) bool {
	job := pair.Job
	waits := job.AwaitsSlot() || job.AwaitsApprovalSince != 0 || f.jobGate(pair) != (gate{})
	if pair.Done || waits || f.Report.Plan < f.Plan.Version {
		return false
	}
	if pair.Missing || pair.LacksRoles {
		return true
	}
	if pair.WaitsFor != (api.Key{}) {
		return f.awaitsStuck(pairs, pair)
	}
	stopped := false
	for i := range pair.Units {
		switch u := &pair.Units[i]; {
		case u.Finished():
		case f.stopped(pair, u):
			stopped = true
		case u.Turn, u.Done, u.Diverged, len(u.Requests) > 0, u.HasHold():
			return false
		}
	}
	return stopped
}

// awaitsStuck reports whether what the pair waits for is stuck, or itself waits for something that is stuck.
func (f Facts) awaitsStuck(pairs []Pair, pair *Pair) bool {
	at := slices.IndexFunc(pairs, func(other Pair) bool { return other.Job.Profile == pair.WaitsFor })
	if at < 0 {
		return false
	}
	switch awaited := &pairs[at]; {
	case !pair.Job.RolesOf.IsZero():
		return f.Stuck(pairs, awaited)
	case pair.Job.IsLeaving():
		return awaited.Job.IsLeaving() && f.Stuck(pairs, awaited)
	case awaited.Job.DryRun:
		return !awaited.Job.AwaitsSlot()
	case awaited.Deployed:
		return f.awaitsStuck(pairs, awaited)
	default:
		return f.Stuck(pairs, awaited)
	}
}

// stopped reports whether Tender does nothing more for the unit by itself.
func (f Facts) stopped(pair *Pair, u *Unit) bool {
	switch {
	case u.Done:
		return u.Outcome != nil && u.Outcome.Changed != "" && !pair.Revision.RepairDrift
	case u.Status.State == api.StateConflict:
		// Each new plan has the conflict judged again.
		return u.Outcome != nil && u.Outcome.Contested == f.Plan.Version
	}
	return u.Lasting
}
