package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

type deleteFlags struct {
	fileFlags
	changing                   changeFlags
	selector                   string
	all, force, ignoreNotFound bool
	withObjects                bool
}

func (a *app) deleteCommand() *cobra.Command {
	var flags deleteFlags
	cmd := &cobra.Command{
		Use:   "delete (-f FILE|DIR|- | KIND NAME... | KIND -l SELECTOR | KIND --all)",
		Short: "Delete objects as one change",
		Long: "Delete objects as one change. A deleted profile's add-ons leave its clusters, unless it says LeavePolicies.\n" +
			"A deleted cluster is forgotten and keeps what it has. With -l and --all it asks first on a terminal.",
		Example: "  tender delete clusterprofile ingress --wait\n  tender delete -f profiles/",
		RunE: func(cmd *cobra.Command, args []string) error {
			keys, selections, err := flags.targets(cmd, args)
			if err != nil {
				return err
			}
			return a.withClient(func(c *client.Client) error { return a.delete(cmd.Context(), c, keys, selections, flags) })
		},
	}
	flags.register(cmd)
	flags.changing.registerWithDryRun(cmd)
	cmd.Flag("yes").Usage = "ask nothing on a terminal, and consent to a mass removal and to the deletion of volumes"
	cmd.Flags().StringVarP(&flags.selector, "selector", "l", "", "delete the objects of the kind that match this label selector")
	cmd.Flags().BoolVar(&flags.all, "all", false, "delete all objects of the kind in the namespace")
	cmd.Flags().BoolVar(&flags.ignoreNotFound, "ignore-not-found", false, "succeed even if an object does not exist; the others are deleted either way")
	cmd.Flags().BoolVar(&flags.force, "force", false, "delete objects that belong to the bridge too")
	cmd.Flags().BoolVar(&flags.withObjects, "with-objects", false, "delete the objects of a FleetSync too, which otherwise stay")
	return cmd
}

// targets returns the objects that are named, or else the queries that select some.
func (f *deleteFlags) targets(cmd *cobra.Command, args []string) (keys []api.Key, selections []contract.ListQuery, err error) {
	selects := f.all || strings.TrimSpace(f.selector) != ""
	switch {
	case len(args) == 0 && len(f.paths) == 0:
		return nil, nil, errors.New("say what to delete: KIND NAME, or -f FILE")
	case len(args) > 0 && cmd.Flags().Changed("filename"), len(args) == 0 && selects:
		return nil, nil, errors.New("-f names the objects itself, and goes with no kind, name, -l or --all")
	case len(args) == 0:
		docs, err := f.read(cmd)
		if err != nil {
			return nil, nil, err
		}
		keys, err = admission.Identify(docs, f.namespace.name())
		return keys, nil, listProblems(err)
	}
	targets, err := parseTargets(args)
	if err = errors.Join(err, checkSelector(f.selector)); err != nil {
		return nil, nil, err
	}
	for _, t := range targets {
		key := t.key(f.namespace.name())
		switch {
		case t.readOnly():
			return nil, nil, fmt.Errorf("%s are reports, and cannot be deleted; they go with their profile or cluster", t.plural())
		case selects == (t.name != ""):
			return nil, nil, fmt.Errorf("say which %s to delete in one way: by name, with -l or with --all", t.plural())
		case selects:
			selections = append(selections, contract.ListQuery{Kind: key.Kind, Namespace: key.Namespace, Selector: f.selector})
		default:
			keys = append(keys, key)
		}
	}
	return keys, selections, nil
}

func (a *app) delete(ctx context.Context, c *client.Client, keys []api.Key, selections []contract.ListQuery, flags deleteFlags) error {
	for _, query := range selections {
		selected, err := listKeys(ctx, c, query)
		if err != nil {
			return err
		}
		keys = append(keys, selected...)
	}
	if len(keys) == 0 {
		fmt.Fprintln(a.stderr, "No resources found.")
		return nil
	}
	if selections != nil && flags.changing.asks(a) {
		if err := a.confirmDeletion(ctx, keys); err != nil {
			return err
		}
	}
	c.Force = flags.force
	request := client.Deleting(keys)
	if flags.withObjects {
		request = request.WithObjects()
	}
	verdict, err := a.send(ctx, c, request, flags.changing)
	if err = errors.Join(err, refusal(verdict, nil)); err != nil {
		return err
	}
	var missing error
	for _, result := range verdict.Results {
		if result.Effect != contract.NotFound {
			fmt.Fprintln(a.stdout, shortName(result.Object), result.Effect)
		} else if !flags.ignoreNotFound {
			missing = errors.Join(missing, notFound(result.Object))
		}
	}
	return errors.Join(missing, a.awaitChange(ctx, c, verdict, flags.changing.waitFlags))
}
