// Command simulator is a `tender up` whose clusters are simulated, for test/bench. It lies here so that it can run on
// the embedded server itself, with the same durability and encryption.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"syscall"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/internal/rehearsal/simulated"
	"github.com/tenderfleet/tender/services/deployer"
	"github.com/tenderfleet/tender/services/planner"
	"github.com/tenderfleet/tender/services/status"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "simulator:", err)
		os.Exit(1)
	}
}

// service runs until ctx ends, and calls ready once.
type service func(ctx context.Context, conn *nats.Conn, log *slog.Logger, ready func()) error

func services(seat string) map[string]service {
	return map[string]service{
		"planner": func(ctx context.Context, conn *nats.Conn, log *slog.Logger, ready func()) error {
			return planner.Run(ctx, planner.Config{Conn: conn, Log: log, Ready: ready, RemovalLimit: new(-1)})
		},
		"deployer": func(ctx context.Context, conn *nats.Conn, log *slog.Logger, ready func()) error {
			return deployer.Run(rehearsal.On(ctx, rehearsal.Stage{Clusters: simulated.Clusters{}}), deployer.Config{Conn: conn, Log: log, Ready: ready, Seat: seat})
		},
		"status": func(ctx context.Context, conn *nats.Conn, log *slog.Logger, ready func()) error {
			return status.Run(ctx, status.Config{Conn: conn, Log: log, Ready: ready})
		},
	}
}

// run serves until SIGTERM. With the arguments `run SERVICE` it runs that one service, on the NATS of TENDER_NATS or of the home.
// Each SIGUSR1 writes profiles of the time since the last into the home's parent.
func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	home, log := connect.Home(os.Getenv("TENDER_HOME")), slog.New(slog.NewTextHandler(os.Stderr, nil))
	go serveProfiles(filepath.Dir(string(home)))
	if len(os.Args) > 2 && os.Args[1] == "run" {
		one, known := services("")[os.Args[2]]
		if !known {
			return fmt.Errorf("there is no service %q", os.Args[2])
		}
		return serve(ctx, []service{one}, log, func() (*nats.Conn, error) {
			return connect.Dial(connect.Options{Home: string(home), URL: os.Getenv("TENDER_NATS"), Token: os.Getenv("TENDER_NATS_TOKEN")})
		})
	}
	server, err := embedded.Start(embedded.Config{Home: home, Log: log})
	if err != nil {
		return err
	}
	defer server.Close()
	return serve(ctx, slices.Collect(maps.Values(services("up"))), log, server.Connect)
}

func serve(ctx context.Context, services []service, log *slog.Logger, dial func() (*nats.Conn, error)) error {
	var starting sync.WaitGroup
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range services {
		conn, err := dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		starting.Add(1)
		group.Go(func() error { return run(ctx, conn, log, starting.Done) })
	}
	go func() {
		starting.Wait()
		fmt.Println("The simulator is ready")
	}()
	return group.Wait()
}

func serveProfiles(dir string) {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	var cpu bytes.Buffer
	for profiling := os.Getenv("BENCH_PROFILES") != ""; ; {
		if profiling {
			_ = pprof.StartCPUProfile(&cpu) // It fails only if one is under way.
		}
		<-asked
		pprof.StopCPUProfile()
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		var heap bytes.Buffer
		_ = pprof.WriteHeapProfile(&heap)
		// Whoever asked waits for the last of these, and says so if it does not come.
		_ = os.WriteFile(filepath.Join(dir, "cpu.pprof"), cpu.Bytes(), 0o600)
		_ = os.WriteFile(filepath.Join(dir, "heap.pprof"), heap.Bytes(), 0o600)
		_ = os.WriteFile(filepath.Join(dir, "vitals"), fmt.Appendln(nil, memory.HeapAlloc, runtime.NumGoroutine()), 0o600)
		cpu.Reset()
	}
}
