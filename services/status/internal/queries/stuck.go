package queries

import (
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// allStuck reports whether nothing in the backlogs can get further by itself.
func allStuck(backlogs []backlog) bool {
	// For a rollout that is under way the counters settle it, with no look at its pairs.
	if slices.ContainsFunc(backlogs, func(b backlog) bool { return b.lines[fold.UrgencyNote]+b.lines[fold.UrgencyWork] > 0 }) {
		return false
	}
	noSlot := map[*fold.Profile]bool{} // The profiles for which slotsStuck has been found true.
	for i := range backlogs {
		c := backlogs[i].cluster
		pairs := c.Pairs()
		for at := range pairs {
			switch profile := c.Cells[at].Profile; {
			case !backlogs[i].has(at) || pairs[at].Done:
			case !pairs[at].Job.AwaitsSlot():
				if !c.Stuck(pairs, at) {
					return false
				}
			case noSlot[profile] || slotsStuck(profile):
				noSlot[profile] = true
			default:
				return false
			}
		}
	}
	return true
}

// slotsStuck reports whether each of the profile's slots of maxUpdate is with a cluster that will not give it back.
func slotsStuck(profile *fold.Profile) (some bool) {
	for c, at := range profile.Positions {
		if c.Cells[at].Job.Phase != wire.HasSlot {
			continue
		}
		// A pair that is deployed gives its slot back, whatever else it lacks.
		pairs := c.Pairs()
		if pairs[at].Deployed || !c.Stuck(pairs, at) {
			return false
		}
		some = true
	}
	return some
}
