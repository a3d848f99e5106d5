package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

type historyFlags struct {
	namespace namespaceFlag
	output    format
	version   uint32
	diff      bool
	from, to  uint32
}

func (a *app) historyCommand() *cobra.Command {
	var flags historyFlags
	cmd := &cobra.Command{
		Use:   "history (PROFILE [CLUSTER] | promotion NAME)",
		Short: "Show who changed a profile and when, or its units' recent outcomes on a cluster",
		Long: "Show a profile's last versions. A change of its spec, or of content that it refers to, makes a new one.\n" +
			"With a cluster, show how each of its units' last attempts there ended. For a promotion, show its last runs.",
		Example: "  tender history ingress\n  tender history ingress --show 3\n  tender history ingress --diff --from 2\n  tender history ingress prod-eu\n  tender history promotion dns",
		Args:    arguments(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if flags.output == formatName || len(args) == 2 && flags.version != 0 {
				return errors.New("-o takes json, yaml or wide here, and --show goes with no cluster")
			}
			flags.diff = flags.diff || flags.from != 0 || flags.to != 0
			if flags.diff && (len(args) == 2 || flags.version != 0) {
				return errors.New("--diff takes only a profile, and does not go with --show")
			}
			return a.withClient(func(c *client.Client) error {
				if flags.diff {
					return a.historyDiff(cmd.Context(), c, args[0], flags)
				}
				if name := promotionArgument(cmd.Context(), c, args, flags.namespace); name != "" {
					return a.promotionHistory(cmd.Context(), c, name, flags)
				}
				if len(args) == 2 {
					return a.unitHistory(cmd.Context(), c, args[0], args[1], flags)
				}
				return a.profileHistory(cmd.Context(), c, args[0], flags)
			})
		},
	}
	flags.namespace.registerOptional(cmd)
	flags.output.register(cmd, "json, yaml or wide")
	cmd.Flags().Uint32Var(&flags.version, "show", 0, "print this version of the profile, with the content in which it differs from now")
	cmd.Flags().BoolVar(&flags.diff, "diff", false, "show how each version differs from the one before")
	cmd.Flags().Uint32Var(&flags.from, "from", 0, "show one diff, from this version (default: the one before --to)")
	cmd.Flags().Uint32Var(&flags.to, "to", 0, "show one diff, to this version (default: the last)")
	return cmd
}

// versionsOf also finds a profile that has been deleted.
func versionsOf(ctx context.Context, c *client.Client, argument string, namespace namespaceFlag) (contract.Versions, error) {
	key, unknown := aProfile.find(ctx, c, argument, namespace)
	candidates := []api.Key{key}
	if unknown != nil {
		candidates = nil
		for _, reading := range aProfile.parse(argument) {
			if reading.Kind != api.KindProfile && reading.Namespace == "" {
				candidates = append(candidates, api.Key{Kind: api.KindClusterProfile, Name: reading.Name})
			}
			if reading.Kind != api.KindClusterProfile {
				candidates = append(candidates, api.Key{Kind: api.KindProfile, Namespace: cmp.Or(reading.Namespace, namespace.name()), Name: reading.Name})
			}
		}
	}
	for _, key := range candidates {
		versions, err := client.Ask(ctx, c, contract.AskHistory, contract.HistoryQuery{Profile: key})
		// If find failed, only a deleted profile will do: the name may fit several stored profiles.
		deleted := err == nil && len(versions.Items) > 0 && versions.Items[len(versions.Items)-1].Deleted
		if unknown == nil || deleted {
			return versions, err
		}
	}
	return contract.Versions{}, unknown
}

func (a *app) profileHistory(ctx context.Context, c *client.Client, argument string, flags historyFlags) error {
	versions, err := versionsOf(ctx, c, argument, flags.namespace)
	if err == nil && flags.version != 0 {
		versions, err = client.Ask(ctx, c, contract.AskHistory, contract.HistoryQuery{Profile: versions.Profile, Version: contract.VersionNumber(flags.version)})
	}
	switch {
	case err != nil:
		return err
	case !flags.output.tabular():
		return flags.output.printValue(a.stdout, versions)
	case flags.version != 0:
		return a.printVersion(versions)
	}
	rows := [][]string{{"VERSION", "TIME", "BY", "CHANGE", "WHAT"}}
	for _, v := range versions.Items {
		by := cmp.Or(v.Author, "-")
		if v.Source != "" && !strings.HasPrefix(v.Source, "/tender/") {
			by += " (" + v.Source + ")"
		}
		if v.Commit != nil {
			by, v.Cause = commitAuthor(*v.Commit, by), v.Cause+" in "+describeCommit(*v.Commit)
		}
		rows = append(rows, []string{fmt.Sprint(v.Number), localTime(v.Time), oneLine(by), cmp.Or(nonZero(int(v.Change)), "-"), oneLine(v.Cause)})
	}
	return new(aligner).print(a.stdout, rows)
}

// commitAuthor marks the name in a commit, which anybody who can push may have written, so that it passes for nobody who signed in.
func commitAuthor(commit api.Commit, fleetSync string) string {
	if commit.Author == "" {
		return fleetSync
	}
	return "git/" + commit.Author
}

// describeCommit is a commit's short hash and its subject.
func describeCommit(commit api.Commit) string {
	return joinSome(": ", commit.Short(), commit.Subject)
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// printVersion prints YAML that can be applied or committed.
func (a *app) printVersion(versions contract.Versions) error {
	for _, note := range versions.Notes {
		fmt.Fprintln(a.stdout, "#", oneLine(note))
	}
	for i, document := range versions.Documents {
		if i > 0 {
			fmt.Fprintln(a.stdout, "---")
		}
		if err := new(formatYAML).print(a.stdout, item{json: document}); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) unitHistory(ctx context.Context, c *client.Client, profileName, clusterName string, flags historyFlags) error {
	versions, err := versionsOf(ctx, c, profileName, flags.namespace)
	if err != nil {
		return err
	}
	cluster, err := aCluster.find(ctx, c, clusterName, flags.namespace)
	if err != nil {
		return err
	}
	explanation, err := client.Ask(ctx, c, contract.AskExplanation, contract.ExplanationQuery{Profile: versions.Profile, Cluster: cluster})
	if err == nil && len(explanation.Units) == 0 {
		err = fmt.Errorf("%s has no unit on %s; `tender explain` says why", versions.Profile, cluster)
	}
	if err != nil {
		return err
	}
	return a.printConclusions(explanation.Units, flags.output)
}

func (a *app) printConclusions(units []contract.UnitDetail, output format) error {
	rows := [][]string{{"UNIT", "TIME", "STATE", "TIMES", "REVISION", "TRACE", "MESSAGE"}}
	for i := range units {
		u := &units[i]
		if len(u.History) == 0 {
			u.History = []api.Conclusion{{State: u.State, Message: u.Message, Revision: u.Revision, Time: u.LastTransitionTime, TraceID: u.TraceID}}
		}
		for _, past := range u.History {
			when, message := "-", oneLine(past.Message)
			if !past.Time.IsZero() {
				when = localTime(past.Time.Time)
			}
			if output != formatWide {
				message = clip(message, narrowCell)
			}
			rows = append(rows, []string{
				oneLine(string(u.Feature) + "/" + u.Name), when, string(past.State), fmt.Sprint(past.Repeats + 1),
				cmp.Or(nonZero(past.Revision), "-"), cmp.Or(past.TraceID, "-"), message,
			})
		}
	}
	if !output.tabular() {
		return output.printValue(a.stdout, map[string][]contract.UnitDetail{"items": units})
	}
	return new(aligner).print(a.stdout, rows)
}
