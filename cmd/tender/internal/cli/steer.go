package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const scopeUsage = "(--all | PROFILE [CLUSTER] | profile NAME | cluster NAME)"

// scopeFlags and the arguments name the fleet, a profile, a cluster or one pair.
type scopeFlags struct {
	namespace namespaceFlag
	all       bool
	// optional lets no argument stand for the fleet.
	optional bool
}

func (f *scopeFlags) register(cmd *cobra.Command) {
	f.namespace.registerOptional(cmd)
	cmd.Flags().BoolVar(&f.all, "all", false, "the whole fleet")
	cmd.Args = arguments(0, 2)
}

// finder is noun.find, or another way from an argument to a key.
type finder func(n noun, argument string) (api.Key, error)

func (f *scopeFlags) read(args []string, find finder) (scope api.Scope, err error) {
	switch {
	case len(args) == 0 && (f.all || f.optional):
		return scope, nil
	case len(args) == 0 || f.all:
		return scope, errors.New("name a profile, a cluster or both, or give --all for the whole fleet: " + scopeUsage)
	case len(args) == 1:
		return readSingleName(args[0], find)
	}
	r, _ := findResource(args[0]) // A word that is no kind is the name of a profile.
	switch {
	case r.kind.IsCluster():
		scope.Cluster, err = find(aCluster, args[1])
		return scope, err
	case r.kind.IsProfile():
		scope.Profile, err = find(aProfile, args[1])
		return scope, err
	}
	if scope.Profile, err = find(aProfile, args[0]); err == nil {
		scope.Cluster, err = find(aCluster, args[1])
	}
	return scope, err
}

// readSingleName reads an argument that may name a profile or a cluster, and refuses one that names both.
func readSingleName(argument string, find finder) (api.Scope, error) {
	profile, noProfile := find(aProfile, argument)
	cluster, noCluster := find(aCluster, argument)
	switch {
	case noProfile == nil && noCluster == nil:
		return api.Scope{}, fmt.Errorf("both a profile and a cluster are called %q; write `profile` or `cluster` before the name", argument)
	case noProfile == nil || noCluster == nil:
		return api.Scope{Profile: profile, Cluster: cluster}, nil
	case noProfile.Error() == noCluster.Error():
		return api.Scope{}, noProfile
	}
	return api.Scope{}, errors.Join(noProfile, noCluster)
}

// finder looks among the stored objects, and then among others: a deleted profile may still have add-ons to remove.
func (f *scopeFlags) finder(ctx context.Context, c *client.Client, others ...api.Key) finder {
	return func(n noun, argument string) (api.Key, error) {
		key, err := n.find(ctx, c, argument, f.namespace)
		if readings := n.parse(argument); err != nil && readings != nil {
			named := slices.DeleteFunc(slices.Clone(others), func(key api.Key) bool { return key.Name != readings[0].Name || !slices.Contains(n.kinds, key.Kind) })
			if found := slices.Compact(choose(readings, string(f.namespace), named)); len(found) == 1 {
				return found[0], nil
			}
		}
		return key, err
	}
}

func (a *app) pauseCommand() *cobra.Command {
	var flags scopeFlags
	var reason string
	cmd := &cobra.Command{
		Use:   "pause " + scopeUsage,
		Short: "Start no more work on the fleet, a profile, a cluster or one pair",
		Long: "Start no deployment, removal or repair until `tender resume`. What has begun finishes, and changes are still accepted.\n" +
			"`tender get pauses` lists the pauses.",
		Example: "  tender pause --all --reason 'change freeze'\n  tender pause ingress prod-eu\n  tender pause cluster prod-eu",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withClient(func(c *client.Client) error {
				scope, err := flags.read(args, flags.finder(cmd.Context(), c))
				if err != nil {
					return err
				}
				_, err = submit(cmd.Context(), c, client.NewRequest(contract.TypePause, contract.PauseRequest{Scope: scope, Reason: reason}))
				if err == nil {
					fmt.Fprintln(a.stdout, "paused", oneLine(scope.String()))
				}
				return err
			})
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&reason, "reason", "", "what status is to say of the pause")
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	var flags scopeFlags
	cmd := &cobra.Command{
		Use:   "resume " + scopeUsage,
		Short: "End a pause",
		Long:  "End the pause that `tender pause` began with the same arguments. Other pauses stay, as do those of annotations and spec.paused.",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withClient(func(c *client.Client) error { return a.resume(cmd.Context(), c, args, flags) })
		},
	}
	flags.register(cmd)
	return cmd
}

func (a *app) resume(ctx context.Context, c *client.Client, args []string, flags scopeFlags) error {
	items, _, err := list(ctx, c, contract.ListQuery{Kind: api.KindPause})
	if err != nil {
		return err
	}
	var paused []api.Scope
	var named []api.Key
	for _, each := range items {
		object, err := api.Decode(each.json)
		if err != nil {
			return err
		}
		scope := object.(*api.Pause).Spec.Scope
		paused = append(paused, scope)
		named = append(named, scope.Profile, scope.Cluster)
	}
	scope, err := flags.read(args, flags.finder(ctx, c, named...))
	if err != nil {
		return err
	}
	verdict, err := submit(ctx, c, client.NewRequest(contract.TypeResume, scope))
	if err != nil {
		return err
	}
	if slices.ContainsFunc(verdict.Results, changes) {
		fmt.Fprintln(a.stdout, "resumed", oneLine(scope.String()))
	} else {
		err = fmt.Errorf("%s has no pause of its own from `tender pause`", oneLine(scope.String()))
	}
	for _, other := range paused {
		if other != scope && (other.Covers(scope.Profile, scope.Cluster) || scope.Covers(other.Profile, other.Cluster)) {
			fmt.Fprintln(a.stderr, "still paused:", oneLine(other.String()))
		}
	}
	return err
}

func (a *app) retryCommand() *cobra.Command {
	return a.redoCommand(contract.TypeRetry, describeRetries, &cobra.Command{
		Use:   "retry [PROFILE [CLUSTER] | profile NAME | cluster NAME | promotion NAME]",
		Short: "Try what has failed again now",
		Long: "Try the failed units again now, with their count of failures at zero, also those that Tender has given up on.\n" +
			"Sources that could not be fetched, and clusters that did not answer or whose facts are not known, are tried too. With no argument it covers the fleet, and refused commits.\n" +
			"Units that wait since a restore are compared with the backup again. A halted promotion goes on at its stage, and one that was rolled back starts again.\n" +
			"A classifier that was stopped for flapping follows its clusters again.",
	})
}

func (a *app) redeployCommand() *cobra.Command {
	return a.redoCommand(contract.TypeRedeploy, describeRedeployments, &cobra.Command{
		Use:   "redeploy [PROFILE [CLUSTER] | profile NAME | cluster NAME]",
		Short: "Write what is wanted again",
		Long: "Undo what others have done to releases and objects, such as a `helm rollback`, an edit or a deletion.\n" +
			"What is as wanted is not written. With no argument it covers the fleet.",
	})
}

// redoCommand completes retry or redeploy, which differ only in their event and their output.
func (a *app) redoCommand(event contract.Type, describe func([]contract.Result) string, cmd *cobra.Command) *cobra.Command {
	flags := scopeFlags{optional: true}
	var waiting waitFlags
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withClient(func(c *client.Client) error {
			var scope api.Scope
			var err error
			if name := promotionArgument(cmd.Context(), c, args, flags.namespace, aCluster); name != "" && event == contract.TypeRetry && !flags.all {
				scope.Profile, err = currentProfileOf(cmd.Context(), c, name)
			} else {
				scope, err = flags.read(args, flags.finder(cmd.Context(), c))
			}
			if err != nil {
				return err
			}
			verdict, err := submit(cmd.Context(), c, client.NewRequest(event, scope))
			if err != nil {
				return err
			}
			fmt.Fprintln(a.stdout, describe(verdict.Results))
			return a.awaitChange(cmd.Context(), c, verdict, waiting)
		})
	}
	flags.register(cmd)
	waiting.register(cmd)
	return cmd
}

func describeRedeployments(results []contract.Result) string {
	if len(results) == 0 {
		return "Nothing is deployed there."
	}
	return "redeploying " + count(len(results), "deployment")
}

func describeRetries(results []contract.Result) string {
	var pairs, clusters, runs, syncs, classifiers int
	for _, result := range results {
		switch {
		case result.Object.Kind == api.KindClusterSummary:
			pairs++
		case result.Object.Kind == api.KindClusterPromotion:
			runs++
		case result.Object.Kind == api.KindFleetSync:
			syncs++
		case result.Object.Kind.IsClassifier():
			classifiers++
		case result.Object.Kind.IsCluster():
			clusters++
		}
	}
	if len(results) == 0 {
		return "Nothing has failed."
	}
	var parts []string
	if pairs > 0 || runs+syncs+classifiers == 0 {
		parts = append(parts, count(pairs, "failed deployment"))
	}
	if clusters > 0 {
		parts = append(parts, count(clusters, "cluster")+" that cannot be reached or observed")
	}
	if runs > 0 {
		parts = append(parts, count(runs, "promotion"))
	}
	if syncs > 0 {
		parts = append(parts, count(syncs, "FleetSync"))
	}
	if classifiers > 0 {
		parts = append(parts, count(classifiers, "stopped classifier"))
	}
	return "retrying " + joinSome(" and ", parts...)
}
