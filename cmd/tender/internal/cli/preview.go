package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/contract"
)

const previewCommandName = "plan"

// errDiffers ends `tender plan` with 1, as kubectl diff does. Its errors end it with exitPreviewFailed.
var errDiffers = errors.New("there are differences")

const exitPreviewFailed = 2

type previewFlags struct {
	fileFlags
	pruning                pruneFlags
	output                 format
	deleting, diffs, force bool
}

func (a *app) previewCommand() *cobra.Command {
	var flags previewFlags
	cmd := &cobra.Command{
		Use:   previewCommandName + " -f FILE|DIR|-",
		Short: "Show what applying files would do to each cluster",
		Long: "Show which clusters would gain, change or lose which units, in what order, with diffs from dry runs on the clusters.\n" +
			"Nothing is stored or written. Exit with 0 if nothing would change, with 1 if something would, and with 2 on an error.",
		Example: "  tender plan -f profiles/\n  tender plan -f profiles/ingress.yaml --delete",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			request, admitted, err := flags.request(cmd)
			if err != nil {
				return err
			}
			return a.withClient(func(c *client.Client) error {
				c.Force = flags.force
				depth := client.StepsOnly
				if flags.diffs {
					depth = client.WithDiffs
				}
				preview, err := c.Preview(cmd.Context(), request, depth)
				if err = errors.Join(err, refusal(contract.Verdict{Problems: preview.Problems}, admitted)); err != nil {
					return err
				}
				a.printWarnings(preview.Warnings)
				if !flags.output.tabular() {
					return cmp.Or(flags.output.printValue(a.stdout, preview), previewError(preview))
				}
				a.printPreview(preview, flags.output == formatWide)
				a.printChanged(preview.Changed)
				return previewError(preview)
			})
		},
	}
	flags.register(cmd)
	flags.pruning.register(cmd)
	flags.output.register(cmd, "json, yaml, or wide to name every cluster")
	cmd.Flags().BoolVar(&flags.deleting, "delete", false, "show what deleting the files' objects would do")
	cmd.Flags().BoolVar(&flags.diffs, "diff", true, "fetch new sources, and ask each cluster for a dry run")
	cmd.Flags().BoolVar(&flags.force, "force", false, "as if taking over objects that belong to the bridge")
	return cmd
}

func (f *previewFlags) request(cmd *cobra.Command) (request client.Request, admitted []admission.Admitted, err error) {
	selector, err := f.pruning.read(cmd)
	err = cmp.Or(err, f.output.refuseName())
	switch {
	case err != nil:
		return request, nil, err
	case !f.deleting:
		admitted, err = f.admit(cmd)
		return client.Applying(objectsOf(admitted), selector), admitted, err
	case selector != "":
		return request, nil, errors.New("--prune goes with an apply, and not with --delete")
	}
	docs, err := f.read(cmd)
	if err != nil {
		return request, nil, err
	}
	keys, err := admission.Identify(docs, f.namespace.name())
	return client.Deleting(keys), nil, listProblems(err)
}

func (a *app) printChanged(releases []contract.ChangedRelease) {
	if len(releases) > 0 {
		fmt.Fprintln(a.stdout, "\nThese releases were changed by others. The files would leave them so, and `tender redeploy` writes what is wanted again:")
	}
	for _, release := range releases {
		fmt.Fprintln(a.stdout, " ", oneLine(fmt.Sprintf("cluster %s, %s, %s: %s", release.Cluster.Path(), release.Profile, release.Unit.Name, release.Message)))
	}
}

// previewError gives the exit code of `tender plan`. A dry run that fails is an error, as it is for kubectl diff.
func previewError(preview contract.Preview) error {
	failing := 0
	for _, group := range preview.Groups {
		if slices.ContainsFunc(group.Steps, contract.Step.Fails) {
			failing += len(group.Clusters)
		}
	}
	switch {
	case failing > 0:
		return fmt.Errorf("the change would fail on %s", count(failing, "cluster"))
	case slices.ContainsFunc(preview.Results, changes), len(preview.Changed) > 0:
		return errDiffers
	}
	return nil
}

func changes(result contract.Result) bool {
	return result.Effect != contract.Unchanged && result.Effect != contract.NotFound
}
