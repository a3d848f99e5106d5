package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (a *app) historyDiff(ctx context.Context, c *client.Client, argument string, flags historyFlags) error {
	versions, err := versionsOf(ctx, c, argument, flags.namespace)
	if err != nil {
		return err
	}
	query := contract.HistoryDiffQuery{Profile: versions.Profile, From: contract.VersionNumber(flags.from), To: contract.VersionNumber(flags.to)}
	diff, err := client.Ask(ctx, c, contract.AskHistoryDiff, query)
	switch {
	case err != nil:
		return err
	case !flags.output.tabular():
		return flags.output.printValue(a.stdout, diff)
	case len(diff.Items) == 0:
		fmt.Fprintf(a.stderr, "%s has only one version.\n", versions.Profile)
	}
	for i, step := range diff.Items {
		if i > 0 {
			fmt.Fprintln(a.stdout)
		}
		fmt.Fprintln(a.stdout, oneLine(diffHeading(step, versions.Items)))
		if len(step.Differences) == 0 {
			fmt.Fprintln(a.stdout, "  nothing differs")
		}
		a.printDifferences(step.Differences)
	}
	return nil
}

// diffHeading says who made a version, and why, only where that explains the whole diff.
func diffHeading(step contract.VersionDiff, heads []contract.VersionHead) string {
	heading := fmt.Sprintf("Version %d to %d", step.From, step.To)
	at := slices.IndexFunc(heads, func(v contract.VersionHead) bool { return v.Number == step.To })
	if at < 0 || step.To != step.From+1 {
		return heading
	}
	v := heads[at]
	if v.Commit != nil {
		v.Author, v.Cause = commitAuthor(*v.Commit, v.Author), v.Cause+" in "+describeCommit(*v.Commit)
	}
	return fmt.Sprintf("%s, %s: %s", heading, joinSome(" by ", localTime(v.Time), v.Author), v.Cause)
}

func (a *app) printDifferences(differences []contract.RevisionDifference) {
	for _, difference := range differences {
		fmt.Fprintln(a.stdout, " ", oneLine(joinSome(": ", difference.Name, difference.Summary)))
		for line := range strings.Lines(difference.Diff) {
			fmt.Fprintln(a.stdout, "   ", strings.TrimSuffix(line, "\n"))
		}
	}
}
