package cli

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/telemetry"
)

type logFlags struct{ logLevel, logFormat string }

func (f *logFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	cmd.Flags().StringVar(&f.logFormat, "log-format", "text", "text or json")
}

func (f *logFlags) logger(to io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return nil, fmt.Errorf("unknown --log-level %q; use debug, info, warn or error", f.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	switch f.logFormat {
	case "text":
		return slog.New(telemetry.Correlate(slog.NewTextHandler(to, options))), nil
	case "json":
		return slog.New(telemetry.Correlate(slog.NewJSONHandler(to, options))), nil
	}
	return nil, fmt.Errorf("unknown --log-format %q; use text or json", f.logFormat)
}
