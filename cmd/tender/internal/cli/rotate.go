package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/internal/connect"
)

func (a *app) rotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate (root-token | store-key)",
		Short: "Replace the root token or the store's key of a home, while `tender up` is stopped",
		Args:  arguments(0, 0),
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.rotateRootCommand(), a.rotateKeyCommand())
	return cmd
}

func (a *app) homeToRotate() (connect.Home, error) {
	if a.connection.URL != "" || a.connection.Server != "" {
		return "", errors.New("`tender rotate` works on a home, and not with --nats or --server; docs/security.md has the steps for a NATS of your own")
	}
	return connect.FindHome(a.connection.Home)
}

func (a *app) rotateRootCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "root-token",
		Short: "Put a new root token into the home",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			home, err := a.homeToRotate()
			if err != nil {
				return err
			}
			if a.connection.Token != "" {
				return errors.New("--nats-token or TENDER_NATS_TOKEN would put the old token back at the next start; give it a new value there, and start `tender up` again")
			}
			if err := embedded.RotateRootToken(home); err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "The new root token is in %s. The old one works no more.\n", home.Path("token"))
			return nil
		},
	}
}

func (a *app) rotateKeyCommand() *cobra.Command {
	var old storeKeyFlags
	next := storeKeyFlags{prefix: "new-"}
	cmd := &cobra.Command{
		Use:   "store-key",
		Short: "Encrypt the store with a new key",
		Long: "Encrypt a copy of the store with a new key, compare it with the store, and put it in its place. If the command is " +
			"killed, run it again.",
		Example: "  tender rotate store-key\n  tender rotate store-key --store-key-file old.key --new-store-key-file new.key",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, homeErr := a.homeToRotate()
			oldKey, oldErr := old.read()
			nextKey, nextErr := next.read()
			if err := errors.Join(homeErr, oldErr, nextErr); err != nil {
				return err
			}
			switch err := embedded.RotateStoreKey(cmd.Context(), embedded.Config{Home: home, StoreKey: oldKey}, nextKey); {
			case errors.Is(err, embedded.ErrRotated):
				fmt.Fprintln(a.stdout, "The store has that key already. Give it to `tender up`.")
			case err != nil:
				return err
			case nextKey == "":
				fmt.Fprintf(a.stdout, "The store has a new key, which is in %s.\n", home.Path("store-key"))
			default:
				fmt.Fprintln(a.stdout, "The store has the new key. Give it to `tender up` in place of the old one.")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&old.text, "store-key", "", "the present key, as for tender up")
	cmd.Flags().StringVar(&old.file, "store-key-file", "", "file with the present key, as for tender up")
	cmd.Flags().StringVar(&next.text, "new-store-key", "", "the new key; use its variable, since others can see a command line (default: a random one, kept in --home)")
	cmd.Flags().StringVar(&next.file, "new-store-key-file", "", "file with the new key")
	return cmd
}
