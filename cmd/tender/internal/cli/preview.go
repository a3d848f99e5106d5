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

// previewFormat is the value of plan's -o, which has one more format than that of other commands.
type previewFormat struct{ format }

const formatMarkdown format = "markdown"

var previewFormatNames = []string{string(formatJSON), string(formatYAML), string(formatWide), string(formatMarkdown)}

func (f *previewFormat) Set(text string) error {
	if !slices.Contains(previewFormatNames, text) {
		return errors.New("use json, yaml, wide or markdown")
	}
	f.format = format(text)
	return nil
}

type previewFlags struct {
	fileFlags
	pruning                      pruneFlags
	output                       previewFormat
	deleting, diffs, force, full bool
	sync                         string
}

func (a *app) previewCommand() *cobra.Command {
	var flags previewFlags
	cmd := &cobra.Command{
		Use:   previewCommandName + " -f FILE|DIR|-",
		Short: "Show what applying files would do to each cluster",
		Long: "Sum up the failures, deletions and releases of a change. Then show which clusters would gain, change or lose which units,\n" +
			"in what order, with diffs from dry runs on the clusters.\n" +
			"Nothing is stored or written. Exit with 0 if nothing would change, with 1 if something would, and with 2 on an error.",
		Example: "  tender plan -f profiles/\n  tender plan -f profiles/ingress.yaml --delete\n  tender plan -f fleet --sync fleet -o markdown",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			preview, err := a.askForPreview(cmd, &flags)
			if err != nil {
				if flags.output.format == formatMarkdown {
					fmt.Fprint(a.stdout, markdownOfError(err))
				}
				return err
			}
			a.printWarnings(preview.Warnings)
			switch output := flags.output.format; {
			case output == formatMarkdown:
				fmt.Fprint(a.stdout, markdownOf(preview, flags.full))
			case output.tabular():
				a.printPreview(preview, output == formatWide, flags.full)
				a.printChanged(preview.Changed)
			default:
				err = output.printValue(a.stdout, preview)
			}
			return cmp.Or(err, previewError(preview))
		},
	}
	flags.register(cmd)
	flags.pruning.register(cmd)
	cmd.Flags().VarP(&flags.output, "output", "o", "json, yaml, markdown for a comment on a pull request, or wide to name every cluster")
	cmd.Flags().BoolVar(&flags.deleting, "delete", false, "show what deleting the files' objects would do")
	cmd.Flags().BoolVar(&flags.diffs, "diff", true, "fetch new sources, and ask each cluster for a dry run")
	cmd.Flags().StringVar(&flags.sync, "sync", "", "plan the folder's checkout as the next commit of this FleetSync")
	cmd.Flags().BoolVar(&flags.full, "full", false, "show long diffs too, and every line of the summary")
	cmd.Flags().BoolVar(&flags.force, "force", false, "as if taking over objects that belong to the bridge")
	return cmd
}

// askForPreview takes a refusal of the change for an error.
func (a *app) askForPreview(cmd *cobra.Command, flags *previewFlags) (preview contract.Preview, err error) {
	var request client.Request
	var admitted []admission.Admitted
	mayBeCommit := flags.mayBeCommit()
	if !mayBeCommit {
		if request, admitted, err = flags.request(cmd); err != nil {
			return preview, err
		}
	}
	depth := client.StepsOnly
	if flags.diffs {
		depth = client.WithDiffs
	}
	err = a.withClient(func(c *client.Client) (err error) {
		if mayBeCommit {
			var isCommit bool
			if request, isCommit, err = flags.commit(cmd.Context(), c); err == nil && !isCommit {
				request, admitted, err = flags.request(cmd)
			}
			if err != nil {
				return err
			}
		}
		c.Force = flags.force
		preview, err = c.Preview(cmd.Context(), request, depth)
		return errors.Join(err, refusal(contract.Verdict{Problems: preview.Problems}, admitted))
	})
	return preview, err
}

func (f *previewFlags) request(cmd *cobra.Command) (request client.Request, admitted []admission.Admitted, err error) {
	selector, err := f.pruning.read(cmd)
	switch {
	case err != nil:
		return request, nil, err
	case !f.deleting:
		f.decryption.withoutKey = "its values and its MAC are not checked, and a stored Secret is taken to stay as it is"
		f.decryption.maySkip = selector == ""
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
	for _, line := range changedLines(releases) {
		fmt.Fprintln(a.stdout, " ", line)
	}
}

func changedLines(releases []contract.ChangedRelease) (lines []string) {
	for _, release := range releases {
		lines = append(lines, oneLine(fmt.Sprintf("cluster %s, %s, %s: %s", release.Cluster.Path(), release.Profile, release.Unit.Name, release.Message)))
	}
	return lines
}

// previewError gives the exit code of `tender plan`. A dry run that fails is an error, as it is for kubectl diff.
func previewError(preview contract.Preview) error {
	switch failing := failingClusters(preview); {
	case failing > 0:
		return fmt.Errorf("the change would fail on %s", count(failing, "cluster"))
	case hasChanges(preview), len(preview.Changed)+len(preview.Unchecked) > 0:
		return errDiffers
	}
	return nil
}

func hasChanges(preview contract.Preview) bool {
	return slices.ContainsFunc(preview.Results, changes) || len(preview.Files) > 0
}

func changes(result contract.Result) bool {
	return result.Effect != contract.Unchanged && result.Effect != contract.NotFound
}
