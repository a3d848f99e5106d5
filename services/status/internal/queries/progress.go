package queries

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

const mostOutstanding = 50

// Progress says what is not done, in the fleet or of one change. Ask it through AskProgress.
var Progress = Question[ProgressQuery, progressPart, ProgressAnswer]{"progress", partOfProgress, mergeProgress}

// ProgressQuery also has each fold look at the slots of maxUpdate of some profiles.
type ProgressQuery struct {
	contract.ProgressQuery
	Slots []api.Key `json:"slots,omitempty"`
}

// ProgressAnswer is not Stuck while there are Slots: profiles whose slots not every fold has looked at.
type ProgressAnswer struct {
	contract.Progress
	Slots []api.Key
}

// AskProgress asks a second time if clusters of one fold wait for slots that another fold may have.
func AskProgress(query contract.ProgressQuery, ask func(ProgressQuery) (ProgressAnswer, error)) (contract.Progress, error) {
	answer, err := ask(ProgressQuery{ProgressQuery: query})
	if err == nil && len(answer.Slots) > 0 {
		query.After = contract.Position{}
		answer, err = ask(ProgressQuery{query, answer.Slots})
	}
	return answer.Progress, err
}

type progressPart struct {
	Clusters, Skipped, Units, Provisioned int
	Unmatched                             []api.Key
	// Lines has the first few outstanding lines, and LineCount counts all.
	Lines     []line
	LineCount int
	// Unplanned is the change that is waited for, if any, and Fetching has the sources that are.
	Unplanned api.ChangeNumber
	Fetching  []api.Key
	// Stalled says why the named FleetSyncs do not take their commits. Only the first fold has it.
	Stalled []string
	// Roleless has a line for each profile of an asking tenant that waits for a RoleRequest. Only the first fold has it.
	Roleless []line
	// Unclassified is the first failure of a named classifier.
	Unclassified *line
	// Stuck says that nothing gets further unless a profile in AwaitSlots frees a slot. StuckSlots counts the slots
	// of each profile that was looked at.
	Stuck      bool
	AwaitSlots []api.Key
	StuckSlots map[api.Key]int
	Runs       []runProgress
	// TriggerWaits says that a trigger may yet get the matches of a source cluster.
	TriggerWaits bool
}

type line struct {
	Urgency fold.Urgency
	Line    contract.Outstanding
}

func partOfProgress(f fold.View, asked ProgressQuery) (p progressPart, err error) {
	query := asked.ProgressQuery
	selector, err := parseSelector(query.ClusterSelector)
	if err != nil {
		return p, err
	}
	s := newScope(f, query)
	var backlogs []backlog
	var sources []*fold.Cluster
	for _, c := range s.clusters() {
		selected := selector.Matches(labels.Set(c.Object.Labels)) || !s.settled(c) && mayMatchLater(selector, c)
		if !selected {
			continue
		}
		if len(s.triggers) > 0 {
			sources = append(sources, c)
		}
		b := s.backlogOf(c)
		if (b.asked || b.unsettled) && query.SkipUnreachable && c.Unreachable() != "" {
			p.Skipped++
			continue
		}
		if b.failure != "" && p.Unclassified == nil {
			p.Unclassified = &line{fold.UrgencyNote, contract.Outstanding{Cluster: c.Key, Unit: api.UnitStatus{State: api.StateFailed, Message: b.failure}}}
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
	if change := max(cmp.Or(query.Change, f.Desired.Stored()), s.triggeredIn); f.Desired.Planned < change {
		p.Unplanned = change
	}
	p.Fetching = slices.DeleteFunc(slices.Clone(f.Desired.Fetching), func(source api.Key) bool { return !s.reads(source) })
	if f.First() {
		p.Stalled, p.Roleless = stalledSyncs(f, query.Objects), s.roleless()
	}
	p.Runs = s.runs(query)
	p.addTriggers(s, sources, query.SkipUnreachable)
	p.addLines(backlogs)
	if f.Desired.AllPlanned() && len(p.Fetching) == 0 && !p.TriggerWaits {
		p.findStuck(f, backlogs, asked.Slots)
	}
	return p, nil
}

func (p *progressPart) addLines(backlogs []backlog) {
	for urgency := range fold.Urgencies {
		for i := range backlogs {
			if count := int(backlogs[i].lines[urgency]); len(p.Lines) >= mostOutstanding {
				p.LineCount += count
			} else if count > 0 {
				for _, outstanding := range backlogs[i].outstanding(urgency) {
					p.Lines = append(p.Lines, line{urgency, outstanding})
					p.LineCount++
				}
			}
		}
	}
}

func (p *progressPart) findStuck(f fold.View, backlogs []backlog, slots []api.Key) {
	p.Stuck, p.AwaitSlots = allStuck(backlogs)
	p.StuckSlots = map[api.Key]int{}
	for _, profile := range fold.SortedKeys(p.AwaitSlots, slots) {
		stuck, comesBack := slotsOf(f.Totals.Profile(profile))
		if comesBack {
			p.Stuck = false
			return
		}
		p.StuckSlots[profile] = stuck
	}
}

func mergeProgress(_ ProgressQuery, b basis, parts []progressPart) (answer ProgressAnswer) {
	p := &answer.Progress
	p.Position, p.Unmatched = b.position, parts[0].Unmatched
	notes := plannerNotes(parts)
	runs, ofRuns, runMoves, runFailed := mergeRuns(parts)
	p.Promotions = runs
	stalled := stalledLines(parts)
	lines := slices.Concat(notes, stalled, ofRuns)
	count := len(lines)
	for _, part := range parts {
		p.Fetching = p.Fetching || len(part.Fetching) > 0
		p.Clusters += part.Clusters
		p.Skipped += part.Skipped
		p.Units += part.Units
		p.Provisioned += part.Provisioned
		p.Unmatched = slices.DeleteFunc(slices.Clone(p.Unmatched), func(key api.Key) bool { return !slices.Contains(part.Unmatched, key) })
		lines, count = append(lines, part.Lines...), count+part.LineCount
	}
	slices.SortStableFunc(lines, func(a, b line) int {
		return cmp.Or(cmp.Compare(a.Urgency, b.Urgency), a.Line.Cluster.Compare(b.Line.Cluster))
	})
	for _, shown := range lines[:min(len(lines), mostOutstanding)] {
		p.Outstanding = append(p.Outstanding, shown.Line)
	}
	p.More, p.Done = count-len(p.Outstanding), count == 0
	switch {
	case p.Done || len(notes) > 0:
	case runFailed, len(stalled) > 0:
		p.Stuck = true
	// A run that is under way judges its own failures. A slot that is on its way from one fold to another would be seen in neither.
	case !runMoves && b.samePlans:
		p.Stuck, answer.Slots = mergeStuck(parts)
	}
	return answer
}

// plannerNotes says what the planner has yet to do for the work that is asked about.
func plannerNotes(parts []progressPart) (notes []line) {
	var change api.ChangeNumber
	var fetching []api.Key
	for _, part := range parts {
		change, fetching = max(change, part.Unplanned), fold.SortedKeys(fetching, part.Fetching)
	}
	if change != 0 {
		notes = append(notes, line{fold.UrgencyNote, note(api.Key{}, fmt.Sprintf("no planner has planned change %d yet", change))})
	}
	for _, source := range fetching {
		notes = append(notes, line{fold.UrgencyNote, note(api.Key{}, "fetching "+source.String())})
	}
	return notes
}

func stalledLines(parts []progressPart) (lines []line) {
	for _, part := range parts {
		lines = append(lines, part.Roleless...)
		for _, reason := range part.Stalled {
			lines = append(lines, line{fold.UrgencyNote, contract.Outstanding{Unit: api.UnitStatus{State: api.StateFailed, Message: reason}}})
		}
	}
	var first *line
	for _, part := range parts {
		if part.Unclassified != nil && (first == nil || part.Unclassified.Line.Cluster.Compare(first.Line.Cluster) < 0) {
			first = part.Unclassified
		}
	}
	if first != nil {
		lines = append(lines, *first)
	}
	return lines
}

// mergeStuck returns the profiles whose slots are waited for, if it cannot tell until every fold has looked at those.
func mergeStuck(parts []progressPart) (stuck bool, slots []api.Key) {
	for _, part := range parts {
		if !part.Stuck {
			return false, nil
		}
		slots = fold.SortedKeys(slots, part.AwaitSlots)
	}
	for _, profile := range slots {
		taken := 0
		for _, part := range parts {
			count, looked := part.StuckSlots[profile]
			if !looked {
				return false, slots
			}
			taken += count
		}
		if taken == 0 {
			return false, nil
		}
	}
	return true, nil
}

// mayMatchLater reports whether only the labels that Tender sets after a probe can keep a selector from the cluster.
func mayMatchLater(selector labels.Selector, c *fold.Cluster) bool {
	requirements, _ := selector.Requirements()
	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return r.Key() != api.LabelKubernetesVersion && r.Key() != api.LabelAgent && !r.Matches(labels.Set(c.Object.Labels))
	})
}
