package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

var aHealthCheck = noun{"HealthCheck", []api.Kind{api.KindHealthCheck}}

type checkedFlags struct {
	query             contract.ResourcesQuery
	output            format
	reveal, noHeaders bool
}

func (a *app) checkedCommand() *cobra.Command {
	var flags checkedFlags
	cmd := &cobra.Command{
		Use:     "resources [HEALTHCHECK]",
		Aliases: []string{"resource"},
		Short:   "Show what HealthChecks report, across the fleet",
		Long: "Show each entry that a HealthCheck's script has returned, on the clusters of the ClusterHealthChecks that name it.\n" +
			"A cluster whose present answer is not known shows its last one as stale, and gets a warning that says why.",
		Example: "  tender get resources\n  tender get resources --failing -l env=prod\n  tender get resources --group apps --kind Deployment -n web\n" +
			"  tender get resources certificates --cluster prod-eu --full",
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := errors.Join(flags.output.refuseName(), checkSelector(flags.query.Selector)); err != nil {
				return err
			}
			return a.withClient(func(c *client.Client) error {
				if err := flags.resolve(cmd.Context(), c, args); err != nil {
					return err
				}
				return a.getChecked(cmd.Context(), c, flags)
			})
		},
	}
	query := &flags.query
	flags.output.register(cmd, "json or yaml, with the collected objects, or wide for more columns and whole messages")
	cmd.Flags().StringVar(&query.Group, "group", "", "only objects of this API group; the one with no name is core")
	cmd.Flags().StringVar(&query.Kind, "kind", "", "only objects of this kind")
	cmd.Flags().StringVarP(&query.Namespace, "namespace", "n", "", "only objects in this namespace")
	cmd.Flags().StringVar(&query.Cluster, "cluster", "", "only this cluster")
	cmd.Flags().StringVar(&query.ClusterNamespace, "cluster-namespace", "", "only the clusters in this namespace")
	cmd.Flags().StringVarP(&query.Selector, "selector", "l", "", "only the clusters with these labels")
	cmd.Flags().BoolVar(&query.Failing, "failing", false, "leave out the entries that are Healthy")
	cmd.Flags().BoolVar(&query.Full, "full", false, "print the collected objects as YAML, in place of the table")
	cmd.Flags().BoolVar(&flags.reveal, "reveal", false, "for an admin: add the messages and objects of checks that read Secrets, which may hold their values")
	cmd.Flags().BoolVar(&flags.noHeaders, "no-headers", false, "leave out the table's first line")
	cmd.Flags().BoolP("all-namespaces", "A", true, "no effect: all namespaces are shown anyway")
	return cmd
}

// resolve looks the names up, so that a misspelt one does not pass for a fleet with nothing to report.
func (f *checkedFlags) resolve(ctx context.Context, c *client.Client, args []string) error {
	if len(args) > 0 {
		check, err := aHealthCheck.find(ctx, c, args[0], "")
		if err != nil {
			return err
		}
		f.query.HealthCheck = check.Name
	}
	if f.query.Cluster == "" {
		return nil
	}
	cluster, err := aCluster.find(ctx, c, f.query.Cluster, namespaceFlag(f.query.ClusterNamespace))
	f.query.Cluster, f.query.ClusterNamespace = cluster.Name, cluster.Namespace
	return err
}

func (a *app) getChecked(ctx context.Context, c *client.Client, flags checkedFlags) error {
	const clustersAtOnce = 500
	question, query := contract.AskResources, flags.query
	if flags.reveal {
		question = contract.AskWithheldResources
	}
	query.Limit, query.Full = clustersAtOnce, query.Full || !flags.output.tabular()
	all := contract.Resources{Items: []contract.CheckedResources{}}
	for more := true; more; more = query.Continue != "" {
		page, err := client.Ask(ctx, c, question, query)
		if err != nil {
			return err
		}
		all.Position, all.Items, query.Continue = page.Position, append(all.Items, page.Items...), page.Continue
	}
	var err error
	switch {
	case !flags.output.tabular():
		err = flags.output.printValue(a.stdout, all)
	case query.Full:
		err = a.printCollected(all.Items)
	default:
		err = a.printChecked(all.Items, flags)
	}
	for _, warning := range gapsIn(all.Items) {
		fmt.Fprintln(a.stderr, "warning:", oneLine(warning))
	}
	return err
}

func (a *app) printChecked(reports []contract.CheckedResources, flags checkedFlags) error {
	l := layout{table: table{headings: strings.Fields("CLUSTER CHECK APIVERSION+ KIND NAMESPACE NAME STATUS SINCE+ MESSAGE")}, wide: flags.output == formatWide}
	var lines [][]string
	for _, report := range reports {
		for _, r := range report.Resources {
			lines = append(lines, l.arrange("", []string{
				displayName(report.Cluster), report.HealthCheck, r.APIVersion, r.Kind, r.Namespace, r.Name, statusWord(report, r),
				timestamp(metav1.NewTime(report.Time)), r.Message,
			}, ""))
		}
	}
	if lines == nil {
		fmt.Fprintln(a.stderr, "No resources found.")
		return nil
	}
	if !flags.noHeaders {
		lines = append([][]string{l.header()}, lines...)
	}
	return new(aligner).print(a.stdout, lines)
}

// statusWord never gives an old verdict as the present one. It is one word, for awk.
func statusWord(report contract.CheckedResources, r contract.CheckedResource) string {
	if report.Unknown != "" {
		return "Stale(" + string(r.Status) + ")"
	}
	return string(r.Status)
}

// printCollected prints a stream of YAML documents, each under a comment that says where it is from.
func (a *app) printCollected(reports []contract.CheckedResources) error {
	asYAML := formatYAML
	for _, report := range reports {
		for _, r := range report.Resources {
			what := joinSome(" ", r.Kind, api.Key{Namespace: r.Namespace, Name: r.Name}.Path())
			verdict := joinSome(": ", cmp.Or(what, "an entry")+" is "+statusWord(report, r), r.Message)
			fmt.Fprintf(a.stdout, "---\n# %s\n", oneLine(displayName(report.Cluster)+", "+report.HealthCheck+": "+verdict))
			switch {
			case r.Object != nil:
				if err := asYAML.print(a.stdout, item{json: r.Object}); err != nil {
					return err
				}
			case report.Withheld == 0:
				fmt.Fprintln(a.stdout, "# No object was collected. That takes collectResources: true in the HealthCheck.")
			}
		}
	}
	return nil
}

// gapsIn has a line for each reason why the output is not the whole truth, with the clusters that have the reason.
func gapsIn(reports []contract.CheckedResources) (lines []string) {
	type gap struct{ check, state, reason string }
	var gaps []gap
	clusters := map[gap][]api.Key{}
	add := func(report contract.CheckedResources, state, reason string) {
		g := gap{report.HealthCheck, state, reason}
		if clusters[g] == nil {
			gaps = append(gaps, g)
		}
		clusters[g] = append(clusters[g], report.Cluster)
	}
	for _, report := range reports {
		switch {
		case report.Unknown == "":
		case report.Time.IsZero():
			add(report, "is not known", report.Unknown)
		default:
			add(report, "is stale", report.Unknown)
		}
		if report.Withheld > 0 {
			add(report, "is partly withheld", "its messages and objects may quote a Secret; --reveal shows them to an admin")
		}
	}
	for _, g := range gaps {
		where := displayNames(clusters[g], len(clusters[g]), screenNames)
		lines = append(lines, fmt.Sprintf("the answer to %s %s on %s: %s", g.check, g.state, where, g.reason))
	}
	return lines
}
