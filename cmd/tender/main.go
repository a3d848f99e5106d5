// Command tender keeps add-ons deployed on a fleet of Kubernetes clusters.
package main

import (
	"context"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/tenderfleet/tender/cmd/tender/internal/cli"
	_ "github.com/tenderfleet/tender/cmd/tender/internal/headstart"
)

func main() { os.Exit(run()) }

func run() int {
	// Helm and client-go log through these, with chart values among the text. What matters reaches a status.
	log.SetOutput(io.Discard)
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	return cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}
