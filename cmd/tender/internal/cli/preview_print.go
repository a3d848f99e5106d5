package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	// maxListed is how many names a list has before it counts the rest.
	maxListed = 6
	// maxSummarized is the same for the lines of a section of the summary.
	maxSummarized = 25
)

// planPrinter writes a plan as text.
type planPrinter struct {
	to      io.Writer
	preview contract.Preview
	// wide names every cluster, and full gives every line of the summary.
	wide, full bool
	// unfolded has the numbers of the diffs to show, and last is the highest that has come so far.
	unfolded map[int]bool
	last     int
	// With diffsApart the diffs go into apart, and not between the steps.
	diffsApart bool
	apart      []string
}

func (a *app) printPreview(preview contract.Preview, wide, full bool) {
	p := planPrinter{to: a.stdout, preview: preview, wide: wide, full: full, unfolded: unfolded(preview, full)}
	p.printSummary()
	if hasChanges(preview) {
		fmt.Fprintln(p.to)
		p.printDetails()
		fmt.Fprintf(p.to, "\n%s\n", summarizePreview(preview))
	}
	if note := p.foldNote(); note != "" {
		fmt.Fprintln(p.to, note)
	}
}

func (p *planPrinter) printSummary() {
	fmt.Fprintln(p.to, headline(p.preview))
	if p.preview.Review && hasChanges(p.preview) {
		fmt.Fprintln(p.to, reviewNote)
	}
	for _, s := range summarize(p.preview).sections() {
		fmt.Fprintf(p.to, "\n%s:\n", s.title)
		for i, line := range s.lines {
			if i == maxSummarized && !p.full {
				fmt.Fprintf(p.to, "  and %d more, which --full lists here\n", len(s.lines)-i)
				break
			}
			fmt.Fprintln(p.to, " ", line)
		}
	}
}

func (p *planPrinter) printDetails() {
	for _, result := range p.preview.Results {
		if changes(result) {
			fmt.Fprintln(p.to, shortName(result.Object), "would be", result.Effect)
		}
	}
	for _, file := range p.preview.Files {
		fmt.Fprintln(p.to, "the file", oneLine(file), "would change")
	}
	printPromotions(p.to, p.preview.Promotions)
	for _, group := range p.preview.Groups {
		fmt.Fprintf(p.to, "\n%s: %s\n", count(len(group.Clusters), "cluster"), p.names(group.Clusters))
		if group.Note != "" {
			fmt.Fprintf(p.to, "  (%s)\n", oneLine(group.Note))
		}
		for i, step := range group.Steps {
			p.printStep(i+1, step)
		}
	}
	for _, turns := range p.preview.Turns {
		fmt.Fprintf(p.to, "\n%s would update %d at a time, in this order: %s\n", displayName(turns.Profile), turns.AtOnce, p.names(turns.Clusters))
	}
}

func (p *planPrinter) names(clusters []api.Key) string {
	if p.wide {
		return displayNames(clusters, len(clusters), len(clusters))
	}
	return displayNames(clusters, len(clusters), maxListed)
}

func (p *planPrinter) printStep(number int, step contract.Step) {
	fmt.Fprintf(p.to, "  %d. %s\n", number, describeStep(step))
	if step.Failure != "" {
		fmt.Fprintln(p.to, "     would fail:", oneLine(step.Failure))
	}
	for _, why := range step.Unchecked {
		fmt.Fprintln(p.to, "     not checked:", oneLine(why))
	}
	for _, object := range step.Objects {
		p.printObject(object)
	}
	for _, hook := range step.Hooks {
		fmt.Fprintln(p.to, "     run the", hook.Event, "hook", oneLine(hook.Kind+" "+hook.Name))
	}
}

func describeStep(step contract.Step) string {
	text := fmt.Sprintf("%s %s of %s", step.Move, oneLine(step.Unit.String()), displayName(step.Profile))
	if len(step.After) > 0 {
		text += ", after " + displayNames(step.After, len(step.After), maxListed)
	}
	if step.Note != "" {
		text += " (" + oneLine(step.Note) + ")"
	}
	return text
}

// printObject prints a diff the first time that it comes.
func (p *planPrinter) printObject(object contract.ObjectStep) {
	line := strings.ToLower(string(object.Action)) + " " + oneLine(object.String())
	first := object.Diff > p.last
	switch {
	case object.NeedsConsent:
		line += "   <== DELETES THE DATA IN IT, and is held for consent"
	case object.Destructive:
		line += "   <== DELETES THE DATA IN IT"
	case object.Message != "":
		line += ": " + oneLine(object.Message)
	case first && !p.unfolded[object.Diff]:
		line += fmt.Sprintf(" [diff %d: %s, folded]", object.Diff, count(len(diffLines(p.preview, object.Diff)), "line"))
	case first:
		line += fmt.Sprintf(" [diff %d]", object.Diff)
	case object.Diff > 0:
		line += fmt.Sprintf(" [as diff %d]", object.Diff)
	}
	fmt.Fprintln(p.to, "    ", line)
	p.last = max(p.last, object.Diff)
	switch {
	case !first || !p.unfolded[object.Diff]:
	case p.diffsApart:
		p.apart = append(append(p.apart, "# "+line), diffLines(p.preview, object.Diff)...)
	default:
		for _, line := range diffLines(p.preview, object.Diff) {
			fmt.Fprintln(p.to, "      ", line)
		}
	}
}

// foldNote is empty if every diff is shown.
func (p *planPrinter) foldNote() string {
	folded := len(p.preview.Diffs) - len(p.unfolded)
	if folded <= 0 {
		return ""
	}
	return fmt.Sprintf("Folded: %d of %s. `tender plan --full` shows all.", folded, count(len(p.preview.Diffs), "diff"))
}

func summarizePreview(preview contract.Preview) string {
	clusters, destructive := map[contract.Move]int{}, 0
	for _, group := range preview.Groups {
		moves := map[contract.Move]bool{}
		for _, step := range group.Steps {
			moves[step.Move] = true
			for _, object := range step.Objects {
				if object.Destructive {
					destructive += len(group.Clusters)
				}
			}
		}
		for move := range moves {
			clusters[move] += len(group.Clusters)
		}
	}
	text := fmt.Sprintf("Clusters that would gain units: %d; change units: %d; lose units: %d.", clusters[contract.Gain], clusters[contract.Update], clusters[contract.Lose])
	if destructive > 0 {
		text += fmt.Sprintf("\nNamespaces, CRDs and volumes that would be deleted: %d.", destructive)
	}
	if preview.AwaitsApproval {
		text += "\nThis is a mass removal, so it needs --yes or `tender approve`."
	}
	return text
}
