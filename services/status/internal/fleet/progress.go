package fleet

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const mostOutstanding = 50

// backlog is a cluster's part of a Progress.
type backlog struct {
	cluster *member
	places  []int
	all     bool
	// note is a line about the cluster as a whole.
	note string
	// open counts the lines of each urgency, the note included.
	open [urgencies]int32
}

func (b *backlog) has(place int) bool { return b.all || slices.Contains(b.places, place) }

// Progress says what is not done. It leaves the answer's position to the caller.
func (f *Fleet) Progress(query contract.ProgressQuery) (contract.Progress, error) {
	selector, err := parseSelector(query.ClusterSelector)
	if err != nil {
		return contract.Progress{}, err
	}
	var p contract.Progress
	scope := f.newScope(query)
	var backlogs []backlog
	for _, m := range scope.members() {
		if selector.Matches(labels.Set(m.object.Labels)) || !f.settled(m) && mayMatchLater(selector, m) {
			if b := f.addCluster(&p, m, scope, query.SkipUnreachable); b.open != [urgencies]int32{} {
				backlogs = append(backlogs, b)
			}
		}
	}
	for _, key := range query.Objects {
		if key.Kind.IsProfile() && f.catalog.Get(key) != nil && f.reachOrNone(key).tally[stayingPairs] == 0 {
			p.Unmatched = append(p.Unmatched, key)
		}
	}
	notes := f.plannerNotes(cmp.Or(query.Change, f.Stored()), scope)
	for rank := range counter(urgencies) {
		if rank == urgencyOfNotes {
			list(&p, len(notes), func() []contract.Outstanding { return notes })
		}
		for i := range backlogs {
			list(&p, int(backlogs[i].open[rank]), func() []contract.Outstanding { return f.outstanding(&backlogs[i], rank) })
		}
	}
	p.Done = len(p.Outstanding) == 0
	p.Stuck = !p.Done && len(notes) == 0 && f.planned == f.Stored() && f.allStuck(backlogs)
	return p, nil
}

// plannerNotes says what the planner has yet to do for the work in question.
func (f *Fleet) plannerNotes(change api.ChangeNumber, scope *scope) (notes []contract.Outstanding) {
	if f.planned < change {
		notes = append(notes, pending(api.Key{}, fmt.Sprintf("no planner has planned change %d yet", change)))
	}
	for _, source := range f.fetching {
		if scope.reads(source) {
			notes = append(notes, pending(api.Key{}, "fetching "+source.String()))
		}
	}
	return notes
}

// list adds some lines, and spells them out only while there is room for them.
func list(p *contract.Progress, count int, lines func() []contract.Outstanding) {
	listed := min(count, mostOutstanding-len(p.Outstanding))
	p.More += count - listed
	if listed > 0 {
		spelt := lines()
		p.Outstanding = append(p.Outstanding, spelt[:min(listed, len(spelt))]...)
	}
}

func (f *Fleet) addCluster(p *contract.Progress, m *member, scope *scope, skipUnreachable bool) backlog {
	b := backlog{cluster: m}
	b.places, b.all = scope.cells(m)
	asked := len(b.places) > 0 || b.all && (len(m.cells) > 0 || scope.covers(m))
	// Selectors may match a cluster once its version is known. One that is known not to answer holds up only its own work.
	unsettled := !f.settled(m) && (asked || !m.unreachable())
	switch {
	case !asked && !unsettled:
		return b
	case skipUnreachable && m.unreachable():
		p.Skipped++
		return b
	case asked:
		p.Clusters++
	}
	t := &m.work
	if !b.all {
		t = new(tally)
		for _, at := range b.places {
			t.add(m.cells[at].tally, +1)
		}
	}
	p.Units, p.Provisioned = p.Units+t.get(awaitedUnits), p.Provisioned+t.get(doneUnits)
	b.open = [urgencies]int32(t[openAt:])
	// One line says why a cluster takes no work, in place of a line for each of its units.
	if unsettled || t[obstructed] > 0 || b.open != [urgencies]int32{} {
		b.note = m.obstacle()
	}
	if b.note == "" && unsettled {
		b.note = "the last probe of the cluster has not been planned for yet"
	}
	if b.note != "" {
		b.open[urgencyOfNotes]++
	}
	return b
}

// outstanding spells out a cluster's lines of one urgency.
func (f *Fleet) outstanding(b *backlog, rank counter) (lines []contract.Outstanding) {
	m := b.cluster
	if rank == urgencyOfNotes {
		return []contract.Outstanding{pending(m.key, b.note)}
	}
	pairs, obstacle := m.assessor.Pairs(), m.obstacle()
	for at := range pairs {
		if !b.has(at) {
			continue
		}
		for status := range undone(&pairs[at]) {
			if counterOf(status, obstacle) == openAt+rank {
				lines = append(lines, contract.Outstanding{Cluster: m.key, Profile: pairs[at].Job.Profile, Unit: *status})
			}
		}
	}
	return lines
}

// undone yields the units that are not done or, if the pair has none and is not done, one with no name.
func undone(pair *progress.Pair) iter.Seq[*api.UnitStatus] {
	return func(yield func(*api.UnitStatus) bool) {
		some := false
		for i := range pair.Units {
			if u := &pair.Units[i]; !u.Finished() {
				some = true
				if !yield(&u.Status) {
					return
				}
			}
		}
		if !some && !pair.Done {
			yield(&api.UnitStatus{State: pair.State, Message: pair.Message})
		}
	}
}

func (t *tally) countProgress(m *member, pair *progress.Pair) {
	for i := range pair.Units {
		t[awaitedUnits]++
		t.countIf(doneUnits, pair.Units[i].Finished())
	}
	// The pair as a whole waits. One that has no units yet counts for one.
	if !pair.Done && t[doneUnits] == t[awaitedUnits] {
		t[awaitedUnits], t[doneUnits] = max(1, t[awaitedUnits]), 0
	}
	for status := range undone(pair) {
		t[counterOf(status, m.obstacle())]++
	}
}

// settled says that the cluster's plan was made knowing all that the probes have found.
func (f *Fleet) settled(m *member) bool { return f.unplanned[m.key] == 0 && m.probed() }

func (m *member) probed() bool {
	if m.plan == nil || !m.plan.Probed {
		return false
	}
	version := m.connection().Version
	return version == "" || version == m.object.Status.Version
}

// mayMatchLater reports whether only the labels that Tender sets after a probe can keep a selector from the cluster.
func mayMatchLater(selector labels.Selector, m *member) bool {
	requirements, _ := selector.Requirements()
	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return r.Key() != api.LabelKubernetesVersion && r.Key() != api.LabelAgent && !r.Matches(labels.Set(m.object.Labels))
	})
}

func (m *member) obstacle() string {
	if m.plan == nil {
		return "the cluster has no plan yet"
	}
	return m.ownFacts().Obstacle()
}

// ownFacts are those of the cluster as a whole.
func (m *member) ownFacts() progress.Facts {
	return progress.Facts{Plan: m.plan, Report: m.report, Unserved: m.unserved}
}

func pending(cluster api.Key, message string) contract.Outstanding {
	return contract.Outstanding{Cluster: cluster, Unit: api.UnitStatus{State: api.StatePending, Message: message}}
}

// The urgencies put causes before what only waits for them. A note about a whole cluster is always a cause.
const (
	urgencyOfFailures = iota
	urgencyOfNotes
	urgencyOfWork
	urgencyOfBlocked
	urgencyOfPending
	urgencies
)

func counterOf(status *api.UnitStatus, obstacle string) counter {
	switch {
	case obstacle != "" && status.Message == obstacle:
		return obstructed
	case failing(*status):
		return openAt + urgencyOfFailures
	case status.State == api.StateProvisioning, status.State == api.StateRemoving:
		return openAt + urgencyOfWork
	case status.State == api.StateBlocked:
		return openAt + urgencyOfBlocked
	}
	return openAt + urgencyOfPending
}
