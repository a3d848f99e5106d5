package queries

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// backlog is a cluster's part of a Progress.
type backlog struct {
	cluster *fold.Cluster
	// positions are those of the cells that are asked about, unless all are.
	positions []int
	all       bool
	// asked says that the cluster is asked about. unsettled says that a new plan for it may yet bring such work.
	asked, unsettled bool
	units, done      int
	// note is a line about the cluster as a whole. It is counted in lines.
	note  string
	lines lineCounts
	// failure says why a classifier that is asked about has no verdict on the cluster.
	failure string
}

type lineCounts [fold.Urgencies]int32

func (b *backlog) has(at int) bool { return b.all || slices.Contains(b.positions, at) }

// backlogOf reads counters only. The lines are spelled out later, for the few clusters that the answer has room for.
func (s *scope) backlogOf(c *fold.Cluster) backlog {
	b := backlog{cluster: c}
	b.positions, b.all = s.cells(c)
	b.asked = len(b.positions) > 0 || b.all && (len(c.Cells) > 0 || s.covers(c))
	// Selectors may match a cluster once its version is known. A cluster that is known not to answer holds up only its own work.
	b.unsettled = !s.settled(c) && (b.asked || c.Unreachable() == "")
	verdict, failure := s.unclassified(c)
	b.unsettled, b.failure = b.unsettled || verdict != "", failure
	if !b.asked && !b.unsettled {
		return b
	}
	t := &c.Work
	if !b.all {
		t = new(fold.Tally)
		for _, at := range b.positions {
			t.Add(c.Cells[at].Tally, +1)
		}
	}
	b.units, b.done = t.Get(fold.AwaitedUnits), t.Get(fold.DoneUnits)
	b.lines = lineCounts(t[fold.OutstandingAt(0):])
	// One line says why a cluster takes no work, in place of a line for each of its units.
	if b.unsettled || t[fold.OutstandingAt(fold.Obstructed)] > 0 || b.lines != (lineCounts{}) {
		b.note = c.Obstacle()
	}
	if b.note == "" && b.unsettled {
		b.note = cmp.Or(verdict, "the last probe of the cluster has not been planned for yet")
	}
	if b.note != "" {
		b.lines[fold.UrgencyNote]++
	}
	return b
}

// outstanding spells out the lines of one urgency.
func (b *backlog) outstanding(wanted fold.Urgency) (lines []contract.Outstanding) {
	c := b.cluster
	if wanted == fold.UrgencyNote {
		return []contract.Outstanding{note(c.Key, b.note)}
	}
	for at := range c.Cells {
		if !b.has(at) || c.Cells[at].Tally[fold.OutstandingAt(wanted)] == 0 {
			continue
		}
		for urgency, status := range fold.Outstanding(c, c.Pair(at)) {
			if urgency == wanted {
				lines = append(lines, contract.Outstanding{Cluster: c.Key, Profile: c.Cells[at].Job.Profile, Unit: *status})
			}
		}
	}
	return lines
}

func note(cluster api.Key, message string) contract.Outstanding {
	return contract.Outstanding{Cluster: cluster, Unit: api.UnitStatus{State: api.StatePending, Message: message}}
}

// allStuck reports whether nothing in the backlogs can get further by itself, unless one of some profiles frees a slot
// of maxUpdate. It returns those profiles.
func allStuck(backlogs []backlog) (stuck bool, awaitSlots []api.Key) {
	// For a rollout that is under way the counters settle it, with no look at its pairs.
	if slices.ContainsFunc(backlogs, func(b backlog) bool { return b.lines[fold.UrgencyNote]+b.lines[fold.UrgencyWork] > 0 }) {
		return false, nil
	}
	waiting := map[api.Key]bool{}
	for i := range backlogs {
		c := backlogs[i].cluster
		pairs := c.Pairs()
		for at := range pairs {
			switch {
			case !backlogs[i].has(at) || pairs[at].Done:
			case pairs[at].Job.AwaitsSlot():
				waiting[pairs[at].Job.Profile] = true
			case !c.Stuck(pairs, at):
				return false, nil
			}
		}
	}
	return true, slices.Collect(maps.Keys(waiting))
}

// slotsOf counts the profile's slots of maxUpdate that are with clusters which will not give them back. It stops at
// the first slot that will come back.
func slotsOf(profile *fold.Profile) (stuck int, comesBack bool) {
	for c, at := range profile.Positions {
		if c.Cells[at].Job.Phase != wire.HasSlot {
			continue
		}
		// A pair that is deployed gives its slot back, whatever else it lacks.
		pairs := c.Pairs()
		if pairs[at].Deployed || !c.Stuck(pairs, at) {
			return stuck, true
		}
		stuck++
	}
	return stuck, false
}
