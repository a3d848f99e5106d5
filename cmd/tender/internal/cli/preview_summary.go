package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	// namedClusters is how many clusters a failure or a deletion names.
	namedClusters = 3

	reviewNote = "This is a reviewer's plan: it compares with what is stored, not with the clusters, and has no Secret's value."
)

// planSection is one part of a plan's summary.
type planSection struct {
	title string
	lines []string
}

// planSummary is what a reader should know before the steps.
type planSummary struct {
	failures, deletions, releases, unchecked planSection
}

func (s planSummary) sections() []planSection {
	return slices.DeleteFunc([]planSection{s.failures, s.deletions, s.releases, s.unchecked}, func(each planSection) bool { return len(each.lines) == 0 })
}

// finding is a line of the summary, which says between its subject and its detail where it holds.
type finding struct{ subject, detail string }

// findings joins what is alike on several groups of clusters. The zero value is empty.
type findings struct {
	order    []finding
	clusters map[finding][]api.Key
	// group is the last that has added to each finding.
	group map[finding]*contract.PreviewGroup
}

func (f *findings) add(group *contract.PreviewGroup, subject, detail string) {
	if f.group == nil {
		f.clusters, f.group = map[finding][]api.Key{}, map[finding]*contract.PreviewGroup{}
	}
	found := finding{oneLine(subject), oneLine(detail)}
	if f.group[found] == nil {
		f.order = append(f.order, found)
	}
	if f.group[found] != group {
		f.clusters[found], f.group[found] = append(f.clusters[found], group.Clusters...), group
	}
}

// lines puts first what holds on the most clusters, and names some of them if asked.
func (f *findings) lines(named int) (lines []string) {
	slices.SortStableFunc(f.order, func(a, b finding) int { return len(f.clusters[b]) - len(f.clusters[a]) })
	for _, found := range f.order {
		clusters := f.clusters[found]
		line := found.subject + " " + count(len(clusters), "cluster")
		if named > 0 {
			line += " (" + displayNames(clusters, len(clusters), named) + ")"
		}
		if found.detail != "" {
			line += ": " + found.detail
		}
		lines = append(lines, line)
	}
	return lines
}

// summarizer gathers the findings of a plan.
type summarizer struct {
	failures, dataLosses, deletions, releases, unchecked findings
	// releaseIDs has, for each name of a release, the units that have it.
	releaseIDs map[string]map[api.UnitID]bool
}

func summarize(preview contract.Preview) planSummary {
	s := summarizer{releaseIDs: map[string]map[api.UnitID]bool{}}
	for _, group := range preview.Groups {
		for _, step := range group.Steps {
			if name := releaseName(step.Unit); step.Chart != nil {
				if s.releaseIDs[name] == nil {
					s.releaseIDs[name] = map[api.UnitID]bool{}
				}
				s.releaseIDs[name][step.Unit] = true
			}
		}
	}
	for i := range preview.Groups {
		s.addGroup(&preview.Groups[i])
	}
	var massRemoval, deleted, uncompared []string
	if preview.AwaitsApproval {
		massRemoval = []string{fmt.Sprintf("This is a mass removal from %s, and would wait for approval.", count(preview.Losing, "cluster"))}
	}
	for _, result := range preview.Results {
		if result.Effect == contract.Deleted || result.Effect == contract.Pruned {
			deleted = append(deleted, oneLine(shortName(result.Object))+" is "+string(result.Effect)+" from Tender")
		}
	}
	for _, each := range preview.Unchecked {
		uncompared = append(uncompared, oneLine(shortName(each.Object)+": "+each.Message))
	}
	return planSummary{
		failures:  planSection{"Failures", s.failures.lines(namedClusters)},
		deletions: planSection{"Deletions", slices.Concat(massRemoval, s.dataLosses.lines(namedClusters), s.deletions.lines(namedClusters), deleted)},
		releases:  planSection{"Releases", s.releases.lines(0)},
		unchecked: planSection{"Not checked", append(s.unchecked.lines(0), uncompared...)},
	}
}

func (s *summarizer) addGroup(group *contract.PreviewGroup) {
	if group.Untried {
		s.unchecked.add(group, "all steps on", group.Note)
	}
	for _, step := range group.Steps {
		unit := step.Unit.String() + " of " + displayName(step.Profile)
		if step.Failure != "" {
			s.failures.add(group, unit+" on", step.Failure)
		}
		for _, why := range step.Unchecked {
			s.unchecked.add(group, unit+" on", why)
		}
		s.addObjects(group, step, unit)
		if step.Chart != nil && step.Move != contract.HandOver && !step.Fails() {
			s.releases.add(group, s.describeRelease(step, group.Steps), "")
		}
	}
}

// addObjects counts the ordinary objects of a unit that goes whole, and names all other deletions.
func (s *summarizer) addObjects(group *contract.PreviewGroup, step contract.Step, unit string) {
	deleted := 0
	for _, object := range step.Objects {
		verb := " is deleted"
		if object.Action == contract.ActionReplace {
			verb = " is deleted and made again"
		}
		switch {
		case object.Action == api.ActionError || object.Action == api.ActionConflict:
			s.failures.add(group, object.String()+" of "+displayName(step.Profile)+" on", object.Message)
			continue
		case object.Action != api.ActionDelete && object.Action != contract.ActionReplace:
			continue
		case object.Destructive:
			s.dataLosses.add(group, object.String()+verb+" WITH ITS DATA on", "")
		case step.Move != contract.Lose:
			s.deletions.add(group, object.String()+" of "+displayName(step.Profile)+verb+" on", "")
		}
		deleted++
	}
	switch {
	case step.Move == contract.Lose && deleted > 0:
		s.deletions.add(group, unit+" is removed from", count(deleted, "object"))
	case step.Move == contract.Lose:
		s.deletions.add(group, unit+" is removed from", "")
	}
}

// describeRelease takes a release that passes from one profile to another for one that stays.
func (s *summarizer) describeRelease(step contract.Step, all []contract.Step) string {
	name, chart, move := releaseName(step.Unit), *step.Chart, step.Move
	if len(s.releaseIDs[name]) > 1 {
		name = step.Unit.Name
	}
	for _, other := range all {
		if move == contract.Gain && other.Move == contract.HandOver && other.Unit == step.Unit && other.Chart != nil {
			move, chart.From = contract.Update, other.Chart.From
		}
	}
	switch {
	case move == contract.Lose:
		return name + " " + chart.From + " is uninstalled from"
	case move == contract.Gain && chart.From == "":
		return name + " " + chart.To + " is new on"
	case strings.TrimPrefix(chart.From, "v") == strings.TrimPrefix(chart.To, "v"):
		return name + " " + chart.To + " is reconfigured on"
	}
	return name + " " + cmp.Or(chart.From, "?") + " → " + cmp.Or(chart.To, "?") + " on"
}

func releaseName(unit api.UnitID) string { return unit.Name[strings.LastIndex(unit.Name, "/")+1:] }

// headline says in Tender's own words, and with numbers, how far a plan reaches.
func headline(preview contract.Preview) string {
	changed, reached := 0, 0
	for _, result := range preview.Results {
		if changes(result) {
			changed++
		}
	}
	for _, group := range preview.Groups {
		reached += len(group.Clusters)
	}
	switch {
	case changed+len(preview.Files) > 0:
	case len(preview.Unchecked) > 0:
		return "Nothing that could be checked would change."
	default:
		return "Nothing would change."
	}
	what := count(changed, "object")
	if len(preview.Files) > 0 {
		what += " and " + count(len(preview.Files), "file")
	}
	text := fmt.Sprintf("%s would change, which reaches %s.", what, count(reached, "cluster"))
	if slices.ContainsFunc(preview.Unchecked, func(open contract.Problem) bool { return open.Object.Kind.IsClassifier() }) {
		text = fmt.Sprintf("%s would change, which reaches %s at once, and perhaps more when the classifiers have their answers.", what, count(reached, "cluster"))
	}
	if failing := failingClusters(preview); failing > 0 {
		text += fmt.Sprintf(" It would fail on %d.", failing)
	}
	return text
}

func failingClusters(preview contract.Preview) (failing int) {
	for _, group := range preview.Groups {
		if slices.ContainsFunc(group.Steps, contract.Step.Fails) {
			failing += len(group.Clusters)
		}
	}
	return failing
}
