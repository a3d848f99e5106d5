package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token (create | list | revoke)",
		Short: "Make, list and revoke the tokens for HTTP and NATS",
		Args:  arguments(0, 0),
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.tokenCreateCommand(), a.tokenListCommand(), a.tokenRevokeCommand())
	return cmd
}

func (a *app) tokenCreateCommand() *cobra.Command {
	var (
		token             = api.Token{TypeMeta: api.KindToken.TypeMeta()}
		kinds, namespaces []string
		expires           string
		replace           bool
	)
	cmd := &cobra.Command{
		Use:   "create NAME (--role admin|viewer|reviewer|publisher | --tenant NAMESPACE/NAME)",
		Short: "Make a token, and print its secret once",
		Long:  "Make a token, and print its secret. Tender keeps only the secret's SHA-256 sum, so it cannot show it again.",
		Example: "  tender token create wallboard --role viewer --expires 90d\n" +
			"  tender token create pull-requests --role reviewer\n" +
			"  tender token create shop --tenant teams/shop\n" +
			"  tender token create ci --role publisher --grant-kinds Profile,ConfigMap --grant-namespaces shop\n" +
			"  tender token create billing --role publisher --grant-labels tier,trial",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if token.Spec.Role == "" && !token.Spec.Tenant.IsZero() {
				token.Spec.Role = api.RoleTenant
			}
			if token.Spec.Role == "" {
				return errors.New("say what the token may do: --role admin, viewer, reviewer or publisher, or --tenant NAMESPACE/NAME")
			}
			var err error
			if token.Spec.Expires, err = parseExpiry(expires, time.Now()); err != nil {
				return err
			}
			secret := connect.NewSecret(args[0])
			token.Name = args[0]
			token.Spec.SHA256 = auth.Digest(secret)
			token.Spec.Objects = grantOf(kinds, namespaces)
			if err := admitObject(&token); err != nil {
				return err
			}
			return a.withClient(func(c *client.Client) error {
				existing, err := listKeys(cmd.Context(), c, contract.ListQuery{Kind: api.KindToken, Name: token.Name})
				if err != nil {
					return err
				}
				if len(existing) > 0 && !replace {
					return fmt.Errorf("token %s exists; --replace gives it a new secret and these settings, and ends the old secret", token.Name)
				}
				verdict, err := c.Apply(cmd.Context(), []api.Object{&token}, "")
				if err = errors.Join(err, refusal(verdict, nil)); err != nil {
					return err
				}
				fmt.Fprintf(a.stderr, "token/%s stored. Its secret is shown only now:\n", token.Name)
				_, err = fmt.Fprintln(a.stdout, secret)
				return err
			})
		},
	}
	cmd.Flags().StringVar((*string)(&token.Spec.Role), "role", "", "admin, viewer (reads all but Secrets), reviewer (a viewer that may plan) or publisher (sends events)")
	cmd.Flags().Var(tenantFlag{&token.Spec.Tenant}, "tenant", "the tenant whose objects the token changes and reads, and no others")
	cmd.Flags().StringSliceVar(&kinds, "grant-kinds", nil, "kinds of objects that a publisher may change")
	cmd.Flags().StringSliceVar(&token.Spec.ClusterLabels, "grant-labels", nil, "label keys that a publisher may set on clusters, and remove")
	cmd.Flags().StringSliceVar(&namespaces, "grant-namespaces", nil, "namespaces of those objects and clusters")
	cmd.Flags().IntVar(&token.Spec.EventsPerSecond, "events-per-second", 0, "lasting rate of events (default: 100 for a publisher, any for an admin)")
	cmd.Flags().StringVar(&expires, "expires", "", "when it ends: after a time such as 90d or 12h, or at a date such as 2030-01-31, in UTC (default: never)")
	cmd.Flags().BoolVar(&replace, "replace", false, "replace a token of the same name")
	return cmd
}

// grantOf takes a kind by any name that `get` takes, and leaves an unknown one to admission, which suggests the nearest.
func grantOf(kinds, namespaces []string) *api.ObjectGrant {
	if len(kinds)+len(namespaces) == 0 {
		return nil
	}
	grant := &api.ObjectGrant{Namespaces: namespaces}
	for _, word := range kinds {
		kind := api.Kind(strings.TrimSpace(word))
		if r, err := findResource(string(kind)); err == nil {
			kind = r.kind
		}
		grant.Kinds = append(grant.Kinds, kind)
	}
	return grant
}

func (a *app) tokenListCommand() *cobra.Command {
	var flags getFlags
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show the tokens and what they may do",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			targets, err := parseTargets([]string{"tokens"})
			if err != nil {
				return err
			}
			return a.withClient(func(c *client.Client) error { return a.get(cmd.Context(), c, targets, flags) })
		},
	}
	flags.output.register(cmd, "json, yaml or name")
	return cmd
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME...",
		Short: "Delete tokens, which ends their use at once",
		Args:  arguments(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			keys := make([]api.Key, len(args))
			for i, name := range args {
				keys[i] = api.Key{Kind: api.KindToken, Name: name}
			}
			return a.withClient(func(c *client.Client) error { return a.delete(cmd.Context(), c, keys, nil, deleteFlags{}) })
		},
	}
}
