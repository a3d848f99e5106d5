package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/contract"
)

type releasesFlags struct {
	filter    contract.ReleaseFilter
	cluster   string
	namespace namespaceFlag
	output    format
	noHeaders bool
}

func (a *app) releasesCommand() *cobra.Command {
	var flags releasesFlags
	cmd := &cobra.Command{
		Use:     "releases [CHART [VERSION]]",
		Aliases: []string{"release"},
		Short:   "Show which version of which chart runs where, and what is newer",
		Long: "Show each version of a chart that runs, with the newest version and the newest patch in its repository.\n" +
			"With a chart or --cluster, show each release on each cluster. After a failed upgrade a release still runs its old version.",
		Example: "  tender get releases\n  tender get releases --outdated -l env=prod\n  tender get releases ingress-nginx 4.14.5\n  tender get releases --cluster prod-eu",
		Args:    arguments(0, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := errors.Join(flags.output.refuseName(), checkSelector(flags.filter.Selector)); err != nil {
				return err
			}
			if cmd.Flags().Changed("namespace") && flags.cluster == "" {
				return errors.New("-n is the namespace of --cluster; without that, the releases of all clusters are shown")
			}
			if len(args) > 0 {
				flags.filter.Chart = args[0]
			}
			if len(args) > 1 {
				flags.filter.Version = args[1]
			}
			return a.withClient(func(c *client.Client) (err error) {
				if flags.cluster != "" {
					if flags.filter.Cluster, err = aCluster.find(cmd.Context(), c, flags.cluster, flags.namespace); err != nil {
						return err
					}
				}
				if flags.cluster == "" && len(args) == 0 {
					return a.getReleaseGroups(cmd.Context(), c, flags)
				}
				return a.getClusterReleases(cmd.Context(), c, flags)
			})
		},
	}
	flags.namespace.registerOptional(cmd)
	flags.output.register(cmd, "json, yaml, or wide for more columns and whole messages")
	cmd.Flags().BoolVar(&flags.filter.Outdated, "outdated", false, "only the releases for which a newer version is known")
	cmd.Flags().StringVar(&flags.cluster, "cluster", "", "show each release of this cluster")
	cmd.Flags().StringVarP(&flags.filter.Selector, "selector", "l", "", "only the clusters with these labels")
	cmd.Flags().BoolVar(&flags.noHeaders, "no-headers", false, "leave out the table's first line")
	cmd.Flags().BoolP("all-namespaces", "A", true, "no effect: the clusters of all namespaces are shown anyway")
	return cmd
}

func (a *app) getReleaseGroups(ctx context.Context, c *client.Client, flags releasesFlags) error {
	groups, err := client.Ask(ctx, c, contract.AskReleases, contract.ReleasesQuery{ReleaseFilter: flags.filter})
	switch {
	case err != nil:
		return err
	case !flags.output.tabular():
		return flags.output.printValue(a.stdout, groups)
	}
	var rows [][]string
	for _, g := range groups.Items {
		rows = append(rows, []string{
			g.Chart, g.Version, g.AppVersion, strconv.Itoa(g.ClusterCount), strconv.Itoa(g.ReleaseCount), string(g.VersionState), g.NewestPatch, g.NewestVersion,
			age(metav1.NewTime(g.CheckedTime), time.Now()), g.Repository,
			strings.ReplaceAll(displayNames(g.Profiles, g.ProfileCount, screenNames), ", ", ","), g.Message,
		})
	}
	if err := a.printReleases("CHART VERSION APP+ CLUSTERS RELEASES+ STATE PATCH NEWEST CHECKED+ REPOSITORY PROFILES+ MESSAGE", rows, flags); err != nil {
		return err
	}
	a.warnOfUnknown(flags, groups.Unknown)
	return nil
}

func (a *app) getClusterReleases(ctx context.Context, c *client.Client, flags releasesFlags) error {
	const clustersAtOnce = 500
	all := contract.ClusterReleases{Items: []contract.ClusterRelease{}}
	query := contract.ClusterReleasesQuery{ReleaseFilter: flags.filter, Limit: clustersAtOnce}
	for more := true; more; more = query.Continue != "" {
		page, err := client.Ask(ctx, c, contract.AskClusterReleases, query)
		if err != nil {
			return err
		}
		all.Position, all.Items, query.Continue = page.Position, append(all.Items, page.Items...), page.Continue
	}
	if !flags.output.tabular() {
		return flags.output.printValue(a.stdout, all)
	}
	var rows [][]string
	for _, r := range all.Items {
		rows = append(rows, []string{
			displayName(r.Cluster), r.Release, displayName(r.Profile), r.Chart, r.Version, r.AppVersion, strconv.Itoa(r.Revision), string(r.State), r.Wanted,
			string(r.VersionState), r.NewestPatch, r.NewestVersion, r.Repository, r.Message,
		})
	}
	err := a.printReleases("CLUSTER RELEASE PROFILE+ CHART VERSION APP+ REVISION+ UNIT WANTED STATE PATCH NEWEST REPOSITORY+ MESSAGE+", rows, flags)
	if err != nil || !flags.filter.Outdated {
		return err
	}
	groups, err := client.Ask(ctx, c, contract.AskReleases, contract.ReleasesQuery{ReleaseFilter: flags.filter, Limit: 1})
	a.warnOfUnknown(flags, groups.Unknown)
	return err
}

// printReleases takes the headings as a table does.
func (a *app) printReleases(headings string, rows [][]string, flags releasesFlags) error {
	if len(rows) == 0 {
		none := "No releases found."
		if flags.filter.Outdated {
			none = "No release is known to be outdated."
		}
		fmt.Fprintln(a.stderr, none)
		return nil
	}
	l := layout{table: table{headings: strings.Fields(headings)}, wide: flags.output == formatWide}
	var lines [][]string
	if !flags.noHeaders {
		lines = append(lines, l.header())
	}
	for _, cells := range rows {
		lines = append(lines, l.arrange("", cells, ""))
	}
	return new(aligner).print(a.stdout, lines)
}

// warnOfUnknown keeps a short list of outdated releases from being taken for the whole.
func (a *app) warnOfUnknown(flags releasesFlags, unknown int) {
	if flags.filter.Outdated && unknown > 0 {
		fmt.Fprintf(a.stderr, "warning: %s could not be compared with a repository; `tender get releases` says why\n", count(unknown, "version"))
	}
}
