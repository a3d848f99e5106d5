package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// waitFlags say whether a command that makes a change waits for its work.
type waitFlags struct {
	wait            bool
	timeout         time.Duration
	skipUnreachable bool
}

func (w *waitFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&w.wait, "wait", false, "wait until the work of this change is done on every cluster")
	w.registerLimits(cmd)
}

func (w *waitFlags) registerLimits(cmd *cobra.Command) {
	addDuration(cmd, &w.timeout, "timeout", 5*time.Minute, 0, "how long to wait; 0 looks once")
	cmd.Flags().BoolVar(&w.skipUnreachable, "skip-unreachable", false, "do not wait for clusters that do not answer")
}

// changeFlags are those of a command whose change may remove add-ons.
type changeFlags struct {
	waitFlags
	yes, dryRun bool
}

func (f *changeFlags) register(cmd *cobra.Command) {
	f.waitFlags.register(cmd)
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "ask nothing on a terminal, and consent to a mass removal; volumes stay held")
}

func (f *changeFlags) registerWithDryRun(cmd *cobra.Command) {
	f.register(cmd)
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only show what would happen, as tender plan does")
}

// asks reports whether the command is to put questions to a person.
func (f *changeFlags) asks(a *app) bool { return !f.yes && !f.dryRun && a.canAsk() }

// refusal is the error for a verdict with problems. It names the file and line of each problem whose object is among sent.
func refusal(verdict contract.Verdict, sent []admission.Admitted) error {
	if len(verdict.Problems) == 0 {
		return nil
	}
	origins := make(map[api.Key]document.Origin, len(sent))
	for _, each := range sent {
		origins[api.KeyOf(each.Object)] = each.Origin
	}
	problems := make(admission.Problems, len(verdict.Problems))
	for i, p := range verdict.Problems {
		problems[i] = admission.Problem{Origin: origins[p.Object], Object: p.Object, Field: p.Field, Message: p.Message}
	}
	return listProblems(problems)
}

// submit carries out a request that needs no consent. A refusal is an error.
func submit(ctx context.Context, c *client.Client, request client.Request) (contract.Verdict, error) {
	verdict, err := c.Do(ctx, request, client.NoConsent)
	return verdict, errors.Join(err, refusal(verdict, nil))
}

func (a *app) printResults(results []contract.Result) {
	for _, result := range results {
		fmt.Fprintln(a.stdout, shortName(result.Object), result.Effect)
	}
}

func (a *app) printWarnings(warnings []contract.Problem) {
	for _, warning := range warnings {
		fmt.Fprintf(a.stderr, "warning: %s: %s\n", warning.Object, oneLine(warning.Message))
	}
}

// awaitChange waits, if the flags ask for it, for the work that an accepted change bears on.
func (a *app) awaitChange(ctx context.Context, c *client.Client, verdict contract.Verdict, flags waitFlags) error {
	a.printWarnings(verdict.Warnings)
	if flags.wait && len(verdict.Warnings) > 0 {
		return errors.New("the change is stored, but some profiles stay as they were; see the warnings, and for a trigger `tender get eventrecords`")
	}
	if !flags.wait || len(verdict.Results) == 0 {
		return nil
	}
	return a.follow(ctx, flags.timeout, func(ctx context.Context, after contract.Position) (contract.Progress, error) {
		return c.Rollout(ctx, verdict, after, flags.skipUnreachable)
	})
}

// canAsk reports whether a person is there to answer a question.
func (a *app) canAsk() bool {
	_, typed := terminalOf(a.stdin)
	_, seen := terminalOf(a.rawStdout)
	return typed && seen
}

// confirmDeletion asks before objects go that the user has selected but not named.
func (a *app) confirmDeletion(ctx context.Context, keys []api.Key) error {
	if len(keys) == 0 {
		return nil
	}
	for _, key := range keys {
		fmt.Fprintln(a.stdout, " ", key)
	}
	return a.confirm(ctx, "Delete "+count(len(keys), "object"))
}

// confirm returns an error unless the answer to a question is yes.
func (a *app) confirm(ctx context.Context, question string) error {
	fmt.Fprintf(a.stdout, "%s? [y/N] ", question)
	answered := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // No answer is a no.
		answered <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answered:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	}
}
