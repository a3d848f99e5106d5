package queries

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

const mostOutstanding = 50

// Progress says what is not done, in the fleet or of one change.
func Progress(f *fold.Fleet, query contract.ProgressQuery) (p contract.Progress, err error) {
	selector, err := parseSelector(query.ClusterSelector)
	if err != nil {
		return p, err
	}
	p.Position = f.Position
	s := newScope(f, query)
	var backlogs []backlog
	for _, c := range s.clusters() {
		selected := selector.Matches(labels.Set(c.Object.Labels)) || !s.settled(c) && mayMatchLater(selector, c)
		if !selected {
			continue
		}
		b := s.backlogOf(c)
		if (b.asked || b.unsettled) && query.SkipUnreachable && c.Unreachable() != "" {
			p.Skipped++
			continue
		}
		if b.asked {
			p.Clusters++
		}
		p.Units += b.units
		p.Provisioned += b.done
		if b.lines != (lineCounts{}) {
			backlogs = append(backlogs, b)
		}
	}
	for _, key := range query.Objects {
		if key.Kind.IsProfile() && f.Desired.Catalog.Get(key) != nil && f.Totals.Profile(key).Tally[fold.StayingPairs] == 0 {
			p.Unmatched = append(p.Unmatched, key)
		}
	}
	notes := s.plannerNotes()
	for urgency := range fold.Urgencies {
		if urgency == fold.UrgencyNote {
			p.Outstanding = append(p.Outstanding, notes...)
		}
		for i := range backlogs {
			if count := int(backlogs[i].lines[urgency]); len(p.Outstanding) >= mostOutstanding {
				p.More += count
			} else if count > 0 {
				p.Outstanding = append(p.Outstanding, backlogs[i].outstanding(urgency)...)
			}
		}
	}
	outstanding, rest := cut(p.Outstanding, mostOutstanding)
	p.Outstanding, p.More = outstanding, p.More+rest
	p.Done = len(p.Outstanding) == 0
	p.Stuck = !p.Done && len(notes) == 0 && f.Desired.Planned == f.Desired.Stored() && allStuck(backlogs)
	return p, nil
}

// Idle lists, by worker, the clusters asked about whose work is done or has stopped. A worker probes the other clusters
// of its own accord.
func Idle(f *fold.Fleet, query contract.ProgressQuery) (map[api.WorkerID][]api.Key, error) {
	selector, err := parseSelector(query.ClusterSelector)
	if err != nil {
		return nil, err
	}
	idle, s := map[api.WorkerID][]api.Key{}, newScope(f, query)
	for _, c := range s.clusters() {
		worker := f.Roster.WorkerOf(c.Key)
		if worker == "" || c.Unreachable() != "" || !selector.Matches(labels.Set(c.Object.Labels)) {
			continue
		}
		b := s.backlogOf(c)
		moving := b.lines[fold.UrgencyWork]+b.lines[fold.UrgencyNote] > 0
		aboutToMove := b.lines[fold.UrgencyPending] > 0 && b.lines[fold.UrgencyFailure] == 0
		if b.units > 0 && !moving && !aboutToMove {
			idle[worker] = append(idle[worker], c.Key)
		}
	}
	return idle, nil
}

// mayMatchLater reports whether only the labels that Tender sets after a probe can keep a selector from the cluster.
func mayMatchLater(selector labels.Selector, c *fold.Cluster) bool {
	requirements, _ := selector.Requirements()
	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return r.Key() != api.LabelKubernetesVersion && r.Key() != api.LabelAgent && !r.Matches(labels.Set(c.Object.Labels))
	})
}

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
		b.note = "the last probe of the cluster has not been planned for yet"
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

// plannerNotes says what the planner has yet to do for the work that is asked about.
func (s *scope) plannerNotes() (notes []contract.Outstanding) {
	desired := &s.fleet.Desired
	if change := cmp.Or(s.change, desired.Stored()); desired.Planned < change {
		notes = append(notes, note(api.Key{}, fmt.Sprintf("no planner has planned change %d yet", change)))
	}
	for _, source := range desired.Fetching {
		if s.reads(source) {
			notes = append(notes, note(api.Key{}, "fetching "+source.String()))
		}
	}
	return notes
}

func note(cluster api.Key, message string) contract.Outstanding {
	return contract.Outstanding{Cluster: cluster, Unit: api.UnitStatus{State: api.StatePending, Message: message}}
}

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
