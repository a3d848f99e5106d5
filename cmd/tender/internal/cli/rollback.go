package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

type rollbackFlags struct {
	changeFlags
	namespace namespaceFlag
	to        uint32
}

func (a *app) rollbackCommand() *cobra.Command {
	var flags rollbackFlags
	cmd := &cobra.Command{
		Use:   "rollback PROFILE [--to N]",
		Short: "Take one profile back to an earlier version",
		Long: "Take one profile back to an earlier version, with the content that it then referred to. No other profile changes,\n" +
			"even one that shares that content. For a profile that belongs to the bridge or to a FleetSync, print the YAML to commit instead.",
		Example: "  tender rollback ingress --wait\n  tender rollback ingress --to 3",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withClient(func(c *client.Client) error { return a.rollback(cmd.Context(), c, args[0], flags) })
		},
	}
	flags.registerWithDryRun(cmd)
	flags.namespace.registerOptional(cmd)
	cmd.Flags().Uint32Var(&flags.to, "to", 0, "a version that tender history lists (default: the one before the last)")
	return cmd
}

func (a *app) rollback(ctx context.Context, c *client.Client, argument string, flags rollbackFlags) error {
	versions, err := versionsOf(ctx, c, argument, flags.namespace)
	if err != nil {
		return err
	}
	request := contract.RollbackRequest{Profile: versions.Profile, To: contract.VersionNumber(flags.to)}
	if request.To == 0 {
		if len(versions.Items) < 2 {
			return fmt.Errorf("%s has no earlier version", versions.Profile)
		}
		request.To = versions.Items[len(versions.Items)-2].Number
	}
	if versions.Bridged || versions.FleetSync != (api.Key{}) {
		owner := "the bridge"
		if !versions.Bridged {
			owner = versions.FleetSync.String()
		}
		if versions, err = client.Ask(ctx, c, contract.AskHistory, contract.HistoryQuery{Profile: request.Profile, Version: request.To}); err != nil {
			return err
		}
		fmt.Fprintf(a.stderr, "%s belongs to %s, so nothing was changed. To go back to version %d, commit this.\n"+
			"Other profiles that use the same content get it too.\n", request.Profile, owner, request.To)
		return a.printVersion(versions)
	}
	verdict, err := a.send(ctx, c, client.NewRequest(contract.TypeRollback, request), flags.changeFlags)
	if err = errors.Join(err, refusal(verdict, nil)); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, shortName(request.Profile), contract.RolledBack, "to version", request.To)
	return a.awaitChange(ctx, c, verdict, flags.waitFlags)
}
