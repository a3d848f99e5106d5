package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/content/lint"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (a *app) applyCommand() *cobra.Command {
	var (
		files    fileFlags
		changing changeFlags
		pruning  pruneFlags
		force    bool
	)
	cmd := &cobra.Command{
		Use:     "apply -f FILE|DIR|-",
		Short:   "Store objects as one change",
		Long:    "Store objects as one change. If any document is invalid, nothing is stored.",
		Example: "  tender apply -f profiles/ --wait\n  tender apply -R -f fleet/ --prune -l team=platform",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			selector, err := pruning.read(cmd)
			if err != nil {
				return err
			}
			files.decryption.needsKey = true
			admitted, err := files.admit(cmd)
			if err != nil {
				return err
			}
			for _, problem := range lint.Check(admitted) {
				fmt.Fprintln(a.stderr, "warning:", oneLine(problem.String()))
			}
			return a.withClient(func(c *client.Client) error {
				c.Force = force
				if selector != "" && changing.asks(a) {
					if err := a.confirmPrune(cmd.Context(), c, admitted, selector); err != nil {
						return err
					}
				}
				return a.apply(cmd.Context(), c, admitted, selector, changing)
			})
		},
	}
	files.register(cmd)
	changing.registerWithDryRun(cmd)
	pruning.register(cmd)
	cmd.Flags().BoolVar(&force, "force", false, "take over objects that belong to the bridge or to a FleetSync")
	return cmd
}

// pruneFlags say which objects an apply deletes.
type pruneFlags struct {
	prune    bool
	selector string
}

func (f *pruneFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.prune, "prune", false, "delete the stored objects that match -l and are not in the files")
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "label selector for --prune")
}

// read returns "" if nothing is to be pruned.
func (f *pruneFlags) read(cmd *cobra.Command) (string, error) {
	selector := strings.TrimSpace(f.selector)
	switch {
	case f.prune && selector == "":
		return "", errors.New("--prune needs -l, to say which objects it may delete")
	case f.prune:
		return selector, checkSelector(selector)
	case cmd.Flags().Changed("selector"):
		return "", errors.New("-l says what --prune may delete, and means nothing without it")
	}
	return "", nil
}

func objectsOf(admitted []admission.Admitted) []api.Object {
	objects := make([]api.Object, len(admitted))
	for i, each := range admitted {
		objects[i] = each.Object
	}
	return objects
}

func (a *app) apply(ctx context.Context, c *client.Client, admitted []admission.Admitted, prune string, flags changeFlags) error {
	verdict, err := a.send(ctx, c, client.Applying(objectsOf(admitted), prune), flags)
	if err = errors.Join(err, refusal(verdict, admitted)); err != nil {
		return err
	}
	a.printResults(verdict.Results)
	return a.awaitChange(ctx, c, verdict, flags.waitFlags)
}

func (a *app) confirmPrune(ctx context.Context, c *client.Client, kept []admission.Admitted, selector string) error {
	var matching []api.Key
	for _, r := range resources() {
		if r.readOnly() {
			continue
		}
		keys, err := listKeys(ctx, c, contract.ListQuery{Kind: r.kind, Selector: selector})
		if err != nil {
			return err
		}
		matching = append(matching, keys...)
	}
	prunable := admission.Prunable(kept)
	return a.confirmDeletion(ctx, slices.DeleteFunc(matching, func(key api.Key) bool { return !prunable(key) }))
}
