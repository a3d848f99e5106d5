package fleet

import (
	"slices"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
)

// allStuck reports whether nothing in the backlogs can get further by itself.
func (f *Fleet) allStuck(backlogs []backlog) bool {
	// The counters settle it for a rollout that is under way, with no look at its pairs.
	if slices.ContainsFunc(backlogs, func(b backlog) bool { return b.open[urgencyOfNotes]+b.open[urgencyOfWork] > 0 }) {
		return false
	}
	jammed := map[*reach]bool{}
	for i := range backlogs {
		m := backlogs[i].cluster
		pairs := m.assessor.Pairs()
		for at := range pairs {
			if backlogs[i].has(at) && !pairs[at].Done && !f.stuck(m, pairs, at, jammed) {
				return false
			}
		}
	}
	return true
}

// stuck adds to a cluster's own facts that a pair may wait for a turn that never comes. Jammed has the profiles that
// are known to give none.
func (f *Fleet) stuck(m *member, pairs []progress.Pair, at int, jammed map[*reach]bool) bool {
	if !pairs[at].Job.AwaitsSlot() {
		return m.ownFacts().Stuck(pairs, &pairs[at])
	}
	profile := m.cells[at].profile
	if !jammed[profile] {
		jammed[profile] = f.slotsStuck(profile)
	}
	return jammed[profile]
}

// slotsStuck reports whether each of the profile's slots of maxUpdate is with a cluster that will not give it back.
func (f *Fleet) slotsStuck(profile *reach) (some bool) {
	for m, at := range profile.positions {
		if m.cells[at].job.Phase != wire.HasSlot {
			continue
		}
		// A pair that is deployed gives its slot back, whatever else it lacks.
		pairs := m.assessor.Pairs()
		if pairs[at].Deployed || !m.ownFacts().Stuck(pairs, &pairs[at]) {
			return false
		}
		some = true
	}
	return some
}
