package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/telemetry/export"
)

// errCommandFailed stands for a command's error in its span, since the text may quote the user's files.
var errCommandFailed = errors.New("the command failed")

// traceChanges gives each command that makes a change a span, below that of TRACEPARENT if there is one.
func (a *app) traceChanges(cmd *cobra.Command) {
	for _, each := range cmd.Commands() {
		a.traceChanges(each)
	}
	changing := []string{"apply", "delete", "label", "annotate", "add", "approve", "rollback", "retry", "redeploy", "pause", "resume", "promote", "abort"}
	run := cmd.RunE
	if run == nil || !slices.Contains(changing, cmd.Name()) {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := telemetry.Continue(cmd.Context(), telemetry.Parse(os.Getenv("TRACEPARENT"), os.Getenv("TRACESTATE")))
		exporter, err := export.Start(ctx, buildVersion(), slog.New(slog.DiscardHandler))
		if err != nil {
			fmt.Fprintln(a.stderr, "warning: this command records no span:", err)
		}
		defer exporter.Close()
		ctx, span := telemetry.Start(exporter.For(ctx, "cli", true), cmd.CommandPath())
		cmd.SetContext(ctx)
		if err = run(cmd, args); err != nil {
			span.End(errCommandFailed)
		} else {
			span.End(nil)
		}
		return err
	}
}
