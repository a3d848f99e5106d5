package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// metadataVerb is how the commands label and annotate differ.
type metadataVerb struct {
	name, done, noun, example string
	event                     contract.Type
	// onSummaries says that a ClusterSummary takes the edit, though it is a report.
	onSummaries bool
}

var (
	labelling = metadataVerb{
		name: "label", done: "labeled", noun: "labels", event: contract.TypeLabel,
		example: "  tender label cluster prod env=prod canary- --overwrite",
	}
	annotating = metadataVerb{
		name: "annotate", done: "annotated", noun: "annotations", event: contract.TypeAnnotate, onSummaries: true,
		example: "  tender annotate clustersummary ingress-sveltos-prod cluster.x-k8s.io/paused=true",
	}
)

func (a *app) metadataCommand(verb metadataVerb) *cobra.Command {
	var (
		namespace namespaceFlag
		changing  changeFlags
		overwrite bool
	)
	cmd := &cobra.Command{
		Use:     verb.name + " KIND NAME KEY=VALUE... KEY-...",
		Short:   "Set or remove " + verb.noun + " of an object",
		Long:    "Set or remove " + verb.noun + " of an object. KEY=VALUE sets one, and KEY- removes it.",
		Example: verb.example,
		Args:    arguments(2, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			edit, err := verb.parse(args, namespace.name())
			if err != nil {
				return err
			}
			edit.Overwrite = overwrite
			return a.withClient(func(c *client.Client) error { return a.editMetadata(cmd.Context(), c, verb, edit, changing) })
		},
	}
	namespace.register(cmd)
	changing.registerWithDryRun(cmd)
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace a value that is set already")
	return cmd
}

func (verb metadataVerb) parse(args []string, namespace string) (edit contract.MetadataEdit, err error) {
	naming := 2
	if strings.Contains(args[0], "/") {
		naming = 1
	}
	targets, err := parseTargets(args[:naming])
	switch {
	case err != nil:
		return edit, err
	case len(targets) != 1 || len(args) == naming:
		return edit, fmt.Errorf("name one object, and then at least one KEY=VALUE or KEY- to %s it with", verb.name)
	}
	t := targets[0]
	if t.readOnly() && (!verb.onSummaries || t.kind != api.KindClusterSummary) {
		return edit, fmt.Errorf("%s are reports, and take no %s; %s the profile or the cluster", t.plural(), verb.noun, verb.name)
	}
	edit = contract.MetadataEdit{Object: t.key(namespace), Set: map[string]string{}}
	for _, arg := range args[naming:] {
		key, value, sets := strings.Cut(arg, "=")
		removed, removes := strings.CutSuffix(arg, "-")
		switch {
		case sets && key != "":
			edit.Set[key] = value
		case !sets && removes && removed != "":
			edit.Remove = append(edit.Remove, removed)
		default:
			return edit, fmt.Errorf("%q is neither KEY=VALUE nor KEY-", arg)
		}
	}
	for _, key := range edit.Remove {
		if _, both := edit.Set[key]; both {
			return edit, fmt.Errorf("%q cannot be both set and removed", key)
		}
	}
	return edit, nil
}

func (a *app) editMetadata(ctx context.Context, c *client.Client, verb metadataVerb, edit contract.MetadataEdit, flags changeFlags) error {
	verdict, err := a.send(ctx, c, client.NewRequest(verb.event, edit), flags)
	if err = errors.Join(err, refusal(verdict, nil)); err != nil {
		return err
	}
	effect := verb.done
	if slices.Contains(verdict.Results, contract.Result{Object: edit.Object, Effect: contract.Unchanged}) {
		effect = string(contract.Unchanged)
	}
	fmt.Fprintln(a.stdout, shortName(edit.Object), effect)
	return a.awaitChange(ctx, c, verdict, flags.waitFlags)
}
