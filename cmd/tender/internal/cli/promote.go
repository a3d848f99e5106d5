package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// runFlags are those of the commands that steer a promotion's run.
type runFlags struct {
	waiting     waitFlags
	revision    uint32
	yes, dryRun bool
}

// runSteeringCommand completes promote or abort.
func (a *app) runSteeringCommand(steer func(context.Context, *client.Client, promotionView, runFlags) error, cmd *cobra.Command) *cobra.Command {
	var flags runFlags
	cmd.Args = arguments(1, 1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withClient(func(c *client.Client) error {
			v, err := readPromotion(cmd.Context(), c, args[0])
			if err != nil {
				return err
			}
			if given(cmd, "revision") && api.RevisionNumber(flags.revision) != v.Run.Revision {
				return fmt.Errorf("the latest run of %s is not of revision %d: %s", v.Promotion.Name, flags.revision, runWords(v.Run))
			}
			return steer(cmd.Context(), c, v, flags)
		})
	}
	flags.waiting.register(cmd)
	cmd.Flags().Uint32Var(&flags.revision, "revision", 0, "do nothing unless the run is of this revision")
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "ask nothing on a terminal")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "only show what would happen")
	return cmd
}

// goAhead returns nil if the request is to be sent.
func (a *app) goAhead(ctx context.Context, flags runFlags, question string) error {
	switch {
	case flags.dryRun:
		return errDryRun
	case flags.yes || !a.canAsk():
		return nil
	}
	return a.confirm(ctx, question)
}

func (a *app) promoteCommand() *cobra.Command {
	return a.runSteeringCommand(a.promote, &cobra.Command{
		Use:   "promote PROMOTION [--revision N]",
		Short: "Open a promotion's manual gate for one revision",
		Long: "Show the revision that is at a manual gate, and how it differs from what the next stage has. Then open the gate for\n" +
			"that revision alone. The stage must still pass its soak and its checks.",
		Example: "  tender promote ingress --dry-run\n  tender promote ingress --revision 7 --yes --wait",
	})
}

func (a *app) promote(ctx context.Context, c *client.Client, v promotionView, flags runFlags) error {
	next, err := v.gate()
	if err != nil {
		return err
	}
	request := contract.PromoteRequest{Promotion: v.Promotion.Name, Stage: v.Run.Stage, Revision: v.Run.Revision}
	has := v.Run.StageNamed(next).Revision
	diff, err := client.Ask(ctx, c, contract.AskPromotionDiff, contract.PromotionDiffQuery{Promotion: request.Promotion, From: has, To: request.Revision})
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "Revision %d of %s is at the stage %s: %s\n", request.Revision, request.Promotion, request.Stage, v.Run.StageNamed(request.Stage).Step)
	for _, run := range slices.Backward(v.Run.History) {
		if run.Revision == request.Revision {
			fmt.Fprintln(a.stdout, " ", oneLine(joinSome(", by ", run.Cause, run.Author)))
			break
		}
	}
	a.printRevisionDiff(next, has, diff)
	if v.Run.Fetching {
		fmt.Fprintln(a.stderr, "warning: a newer revision waits for its content, and will then start again from the first stage")
	}
	if err := a.goAhead(ctx, flags, fmt.Sprintf("Promote revision %d to %s", request.Revision, next)); err != nil {
		return err
	}
	verdict, err := submit(ctx, c, client.NewRequest(contract.TypePromote, request))
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "%s: revision %d may go on to %s\n", shortName(api.KeyOf(&v.Promotion)), request.Revision, next)
	return a.awaitChange(ctx, c, verdict, flags.waiting)
}

func (a *app) printRevisionDiff(stage string, has api.RevisionNumber, diff contract.PromotionDiff) {
	switch {
	case has == 0:
		fmt.Fprintf(a.stdout, "\nThe stage %s has no revision yet, and would get:\n", stage)
	case len(diff.Items) == 0:
		fmt.Fprintf(a.stdout, "\nThe stage %s has revision %d, with the same content.\n", stage, has)
	default:
		fmt.Fprintf(a.stdout, "\nThe stage %s has revision %d, and would change in:\n", stage, has)
	}
	a.printDifferences(diff.Items)
	fmt.Fprintln(a.stdout)
}

func (a *app) abortCommand() *cobra.Command {
	return a.runSteeringCommand(a.abort, &cobra.Command{
		Use:   "abort PROMOTION [--revision N]",
		Short: "Roll a promotion's latest run back",
		Long: "Take each stage that the latest run has reached back to its last good revision, the last stage first. The run may be\n" +
			"under way, halted or completed. Its revision is not tried again until `tender retry promotion NAME`.",
		Example: "  tender abort ingress --wait",
	})
}

func (a *app) abort(ctx context.Context, c *client.Client, v promotionView, flags runFlags) error {
	request := contract.AbortRequest{Promotion: v.Promotion.Name, Revision: v.Run.Revision}
	if request.Revision == 0 {
		return v.errNoRun()
	}
	fmt.Fprintf(a.stdout, "%s: %s\n", api.KeyOf(&v.Promotion), runWords(v.Run))
	for _, stage := range slices.Backward(v.Run.Stages) {
		switch {
		case stage.Revision != request.Revision:
		case stage.Fallback == 0 || stage.Fallback == stage.Revision:
			fmt.Fprintf(a.stdout, "  %s has no good revision to go back to, and would keep this one\n", stage.Name)
		default:
			fmt.Fprintf(a.stdout, "  %s would go back to revision %d\n", stage.Name, stage.Fallback)
		}
	}
	if err := a.goAhead(ctx, flags, fmt.Sprintf("Abort revision %d", request.Revision)); err != nil {
		return err
	}
	verdict, err := submit(ctx, c, client.NewRequest(contract.TypeAbort, request))
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "%s: revision %d is aborted\n", shortName(api.KeyOf(&v.Promotion)), request.Revision)
	return a.awaitChange(ctx, c, verdict, flags.waiting)
}
