package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/pkg/contract"
)

// maxListed is how many names a list has before it counts the rest.
const maxListed = 6

func (a *app) printPreview(preview contract.Preview, wide bool) {
	if !slices.ContainsFunc(preview.Results, changes) {
		fmt.Fprintln(a.stdout, "Nothing would change.")
		return
	}
	for _, result := range preview.Results {
		if changes(result) {
			fmt.Fprintln(a.stdout, shortName(result.Object), "would be", result.Effect)
		}
	}
	a.printPromotions(preview.Promotions)
	shown := 0
	for _, group := range preview.Groups {
		most := maxListed
		if wide {
			most = len(group.Clusters)
		}
		fmt.Fprintf(a.stdout, "\n%s: %s\n", count(len(group.Clusters), "cluster"), displayNames(group.Clusters, len(group.Clusters), most))
		if group.Note != "" {
			fmt.Fprintf(a.stdout, "  (%s)\n", oneLine(group.Note))
		}
		for i, step := range group.Steps {
			fmt.Fprintf(a.stdout, "  %d. %s\n", i+1, describeStep(step))
			if step.Failure != "" {
				fmt.Fprintln(a.stdout, "     would fail:", oneLine(step.Failure))
			}
			for _, object := range step.Objects {
				shown = a.printObjectStep(object, preview.Diffs, shown)
			}
			for _, hook := range step.Hooks {
				fmt.Fprintln(a.stdout, "     run the", hook.Event, "hook", oneLine(hook.Kind+" "+hook.Name))
			}
		}
	}
	a.printTurns(preview.Turns, wide)
	fmt.Fprintf(a.stdout, "\n%s\n", summarizePreview(preview))
}

func (a *app) printTurns(all []contract.Turns, wide bool) {
	for _, turns := range all {
		most := maxListed
		if wide {
			most = len(turns.Clusters)
		}
		fmt.Fprintf(a.stdout, "\n%s would update %d at a time, in this order: %s\n",
			displayName(turns.Profile), turns.AtOnce, displayNames(turns.Clusters, len(turns.Clusters), most))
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

// printObjectStep prints a diff the first time that it comes, and returns how many have been.
func (a *app) printObjectStep(object contract.ObjectStep, diffs []string, shown int) int {
	line := strings.ToLower(string(object.Action)) + " " + oneLine(object.String())
	switch {
	case object.NeedsConsent:
		line += "   <== DELETES THE DATA IN IT, and is held for consent"
	case object.Destructive:
		line += "   <== DELETES THE DATA IN IT"
	case object.Message != "":
		line += ": " + oneLine(object.Message)
	case object.Diff > shown:
		line += fmt.Sprintf(" [diff %d]", object.Diff)
	case object.Diff > 0:
		line += fmt.Sprintf(" [as diff %d]", object.Diff)
	}
	fmt.Fprintln(a.stdout, "    ", line)
	if object.Diff <= shown || object.Diff > len(diffs) {
		return shown
	}
	for line := range strings.Lines(diffs[object.Diff-1]) {
		if line != "--- deployed\n" && line != "+++ proposed\n" {
			fmt.Fprint(a.stdout, "       ", line)
		}
	}
	return object.Diff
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
