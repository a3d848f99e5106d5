package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

type approveFlags struct {
	scopeFlags
	waiting   waitFlags
	yes, list bool
}

func (a *app) approveCommand() *cobra.Command {
	flags := approveFlags{scopeFlags: scopeFlags{optional: true}}
	cmd := &cobra.Command{
		Use:   "approve [PROFILE [CLUSTER] | profile NAME | cluster NAME]",
		Short: "Let held removals, and units that wait since a restore, go ahead",
		Long: "Show the mass removals and volumes that are held, and what waits for a finalizer, and let just those go ahead.\n" +
			"With no argument it covers the fleet. To cancel them instead, undo the change that caused them.\n\n" +
			"After `tender restore` it also shows the units that differ from the backup, and takes them back to it. To keep one\n" +
			"as it is on its cluster, apply the YAML that it has there.",
		Example: "  tender approve --list\n  tender approve ingress --wait",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withClient(func(c *client.Client) error { return a.approve(cmd.Context(), c, args, flags) })
		},
	}
	flags.register(cmd)
	flags.waiting.register(cmd)
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "approve without asking on a terminal")
	cmd.Flags().BoolVar(&flags.list, "list", false, "only show what is held")
	return cmd
}

func (a *app) approve(ctx context.Context, c *client.Client, args []string, flags approveFlags) error {
	held, err := client.Ask(ctx, c, contract.AskRemovals, contract.RemovalsQuery{})
	if err != nil {
		return err
	}
	var profiles []api.Key
	for _, removal := range held.Items {
		profiles = append(profiles, removal.Profile)
	}
	scope, err := flags.read(args, flags.finder(ctx, c, profiles...))
	if err == nil && scope != (api.Scope{}) {
		held, err = client.Ask(ctx, c, contract.AskRemovals, contract.RemovalsQuery{Scope: scope})
	}
	if held.Uncompared > 0 {
		fmt.Fprintf(a.stderr, "warning: more may come from %s yet to be compared with the restored backup.\n", count(held.Uncompared, "cluster"))
	}
	switch {
	case err != nil:
		return err
	case held.Clusters == 0:
		fmt.Fprintln(a.stdout, "No removal is held.")
		return nil
	}
	if err := a.printRemovals(held); err != nil || flags.list {
		return err
	}
	question, approved := "Remove these from ", "approved the removals on"
	if slices.ContainsFunc(held.Items, func(r contract.Removal) bool { return r.Reason != "" }) {
		question, approved = "Remove these, or take them back to the backup, on ", "approved what waited on"
	}
	if !flags.yes && a.canAsk() {
		if err := a.confirm(ctx, question+count(held.Clusters, "cluster")); err != nil {
			return err
		}
	}
	approval := contract.Approval{Scope: scope, Through: held.Through, Clusters: held.Clusters, Requests: []api.Digest{}}
	for _, removal := range held.Items {
		if removal.Request != nil {
			approval.Requests = append(approval.Requests, removal.Request.ID)
		}
	}
	verdict, err := submit(ctx, c, client.NewRequest(contract.TypeApprove, approval))
	switch {
	case err != nil:
		return err
	case len(verdict.Results) == 0:
		fmt.Fprintln(a.stdout, "They were approved or cancelled meanwhile.")
	default:
		fmt.Fprintln(a.stdout, approved, count(held.Clusters, "cluster"))
	}
	return a.awaitChange(ctx, c, verdict, flags.waiting)
}

func (a *app) printRemovals(held contract.Removals) error {
	rows := [][]string{{"PROFILE", "CHANGE", "CLUSTERS", "UNITS", "ON"}}
	for _, removal := range held.Items {
		var units []string
		for _, unit := range removal.Units {
			units = append(units, unit.String())
		}
		rows = append(rows, []string{
			displayName(removal.Profile), fmt.Sprint(removal.Change), strconv.Itoa(removal.Clusters),
			clip(oneLine(strings.Join(units, ", ")), narrowCell), displayNames(removal.Examples, removal.Clusters, 3),
		})
	}
	err := new(aligner).print(a.stdout, rows)
	for _, removal := range held.Items {
		if removal.Reason != "" {
			fmt.Fprintf(a.stdout, "%s on %s: %s\n", displayName(removal.Profile), displayName(removal.Examples[0]), oneLine(removal.Reason))
		}
		if removal.Request != nil {
			a.printRequest(removal)
		}
	}
	return err
}

func (a *app) printRequest(removal contract.Removal) {
	request := removal.Request
	what := "deletes, as part of a mass removal"
	switch request.Reason {
	case contract.HoldVolume:
		what = "DELETES THE DATA IN"
	case contract.HoldFinalizer:
		what = "stops waiting for the finalizers [" + oneLine(strings.Join(request.Finalizers, " ")) + "] of"
	case contract.HoldMajor:
	}
	fmt.Fprintf(a.stdout, "\n%s on %s %s:\n", displayName(removal.Profile), displayNames(removal.Examples, removal.Clusters, 3), what)
	for _, id := range request.Objects {
		fmt.Fprintln(a.stdout, " ", oneLine(id.String()))
	}
	if more := request.Count - len(request.Objects); more > 0 {
		fmt.Fprintf(a.stdout, "  and %d more\n", more)
	}
}
