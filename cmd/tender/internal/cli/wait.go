package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (a *app) waitCommand() *cobra.Command {
	var flags waitFlags
	var selector string
	cmd := &cobra.Command{
		Use:   "wait [--timeout D] [-l CLUSTERS] [--skip-unreachable]",
		Short: "Wait until the fleet has all that it should, and nothing else",
		Long: "Exit with 0 once all that is wanted is Provisioned and all removals are done; else with 1, naming what is not.\n" +
			"It ends at once when all that is left needs an edit.",
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkSelector(selector); err != nil {
				return err
			}
			query := contract.ProgressQuery{ClusterSelector: selector, SkipUnreachable: flags.skipUnreachable}
			return a.withClient(func(c *client.Client) error { return a.await(cmd.Context(), c, query, flags.timeout) })
		},
	}
	flags.registerLimits(cmd)
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "wait only for the clusters that match this label selector")
	return cmd
}

func (a *app) await(ctx context.Context, c *client.Client, query contract.ProgressQuery, timeout time.Duration) error {
	return a.follow(ctx, timeout, func(ctx context.Context, after contract.Position) (contract.Progress, error) {
		query.After = after
		query.Probe = after == contract.Position{} // Only the first question asks for a probe.
		return c.Progress(ctx, query)
	})
}

// follow shows the progress until all is done or stuck, or the time is over. It outlasts a restart of the server.
func (a *app) follow(ctx context.Context, timeout time.Duration, ask func(context.Context, contract.Position) (contract.Progress, error)) error {
	var position contract.Position
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	view := newProgressView(a.stdout, a.rawStdout)
	var last *contract.Progress
	var failure error
	pace := pacer{stderr: a.stderr}
	// The timeout does not apply to the first question, so that even the shortest wait can say where things stand.
	asking := ctx
	for {
		progress, err := ask(asking, position)
		switch {
		case err == nil && progress.Done:
			view.clear()
			a.printDone(progress, time.Since(began))
			return nil
		case err == nil && progress.Stuck:
			view.clear()
			return notDone(progress, time.Since(began).Round(10*time.Millisecond), ", and the rest needs an edit")
		case err == nil:
			last, position = &progress, progress.Position
			failure = nil
			view.show(progress)
		case errors.Is(err, client.ErrDenied):
			view.clear()
			return err
		case asking.Err() == nil:
			failure = err
			view.clear()
		}
		if !pace.next(limited, err) {
			break
		}
		asking = limited
	}
	view.clear()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if last == nil {
		return failure
	}
	return errors.Join(notDone(*last, timeout, ""), failure)
}

func notDone(progress contract.Progress, after time.Duration, remark string) error {
	head := fmt.Sprintf("not done after %s: %s%s", after, progressSummary(progress), remark)
	return errors.New(strings.Join(append([]string{head}, outstandingLines(progress, len(progress.Outstanding))...), "\n"))
}

func (a *app) printDone(progress contract.Progress, took time.Duration) {
	for _, profile := range progress.Unmatched {
		fmt.Fprintf(a.stderr, "warning: %s matches no cluster\n", profile)
	}
	for _, promotion := range progress.Promotions {
		fmt.Fprintln(a.stdout, oneLine(promotion.Summary))
		if promotion.Step == api.StageAwaitingApproval {
			fmt.Fprintf(a.stdout, "To let it go on: tender promote %s\n", promotion.Promotion)
		}
	}
	fmt.Fprintf(a.stdout, "Done in %s: %s\n", took.Round(10*time.Millisecond), progressSummary(progress))
}

// pacer spaces questions that the status service answers as soon as anything happens.
type pacer struct {
	stderr  io.Writer
	failing bool
}

const (
	// pollPause lets a burst of events share one answer.
	pollPause  = 25 * time.Millisecond
	retryPause = 250 * time.Millisecond
)

// next reports whether to ask again, after a question that ended with err.
func (p *pacer) next(ctx context.Context, err error) bool {
	if ctx.Err() != nil {
		return false
	}
	pause := pollPause
	if err != nil {
		pause = retryPause
		if !p.failing {
			fmt.Fprintf(p.stderr, "warning: %s; still trying\n", oneLine(err.Error()))
		}
	}
	p.failing = err != nil
	return clock.Sleep(ctx, pause) == nil
}
