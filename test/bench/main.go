// Command bench times Tender beside a bare client that does the same work on the same API servers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"

	"github.com/tenderfleet/tender/test/sandbox"
)

const clusterCount = 4

func main() {
	runs := flag.Int("runs", 5, "how many runs each median is taken from")
	only := flag.String("only", "", "run only the workloads whose name has one of these comma-separated texts")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, max(*runs, 1), *only)
	stop()
	exitIf(err)
}

func exitIf(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// section is one part of the benchmarks, which -only can pick by its name.
type section struct {
	name string
	// planes says that it needs the API servers, which would only disturb the others.
	planes bool
	report func(ctx context.Context, out io.Writer, runs int) error
}

func (b *bench) sections(chart sandbox.Chart, repository *sandbox.Repository) []section {
	separate := b.releasesWorkload("25 releases in 25 profiles", chart, repository.URL(), releaseCount)
	return []section{
		{intakeName, false, b.reportIntake},
		{commitName, false, b.reportCommit},
		{statusName, false, b.reportStatus},
		{scaleName, false, b.reportScale},
		{classifyName, false, b.reportClassify},
		{widestName, false, b.reportWidest},
		{removalName, false, b.reportRemoval},
		{machinesName, false, b.reportMachines},
		{growthName, false, b.reportGrowth},
		{stagedName, false, b.reportStaged},
		{soakName, false, b.reportSoak},
		{agentsName, false, b.reportAgents},
		comparing(graphWorkload(), b.compare),
		comparing(b.releasesWorkload("25 releases in one profile", chart, repository.URL(), 1), b.compare),
		comparing(separate, b.compare),
		b.valuesSection(chart, repository.URL()),
		b.registeredSection(),
		b.frozenSection(chart, repository.URL()),
		comparing(b.largeWorkload(repository), b.compare),
		{upkeepName, true, func(ctx context.Context, out io.Writer, runs int) error { return b.reportUpkeep(ctx, out, chart, runs) }},
		{tracingName, true, func(ctx context.Context, out io.Writer, runs int) error {
			return b.reportTracing(ctx, out, separate, runs)
		}},
		{tenantName, true, func(ctx context.Context, out io.Writer, runs int) error {
			return b.reportTenant(ctx, out, separate, runs)
		}},
		{pullName, true, b.reportPull},
		{idleAgentName, true, b.reportIdleAgent},
		{bridgeName, true, b.reportBridge},
		{workersName, true, b.reportWorkers},
		{gatesName, true, b.reportGates},
		{pushName, true, b.reportPush},
		{factsName, true, b.reportFacts}, // It leaves many objects behind.
	}
}

func run(ctx context.Context, runs int, only string) (err error) {
	chart, err := sandbox.LoadChart(chartFiles, "chart")
	if err != nil {
		return err
	}
	repository, err := sandbox.NewRepository("127.0.0.1:0", chart)
	if err != nil {
		return err
	}
	defer repository.Close()
	b := &bench{}
	sections, err := pick(b.sections(chart, repository), only)
	if err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "tender-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.binary, err = sandbox.TenderBinary(ctx, b.dir); err != nil {
		return err
	}
	defer func() {
		if b.box != nil {
			err = errors.Join(err, b.box.Close())
		}
	}()
	fmt.Printf("%d cores (%s/%s). Medians of %d runs; the highest peak of memory.\n\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runs)
	for _, s := range sections {
		if s.planes && b.box == nil {
			if b.box, err = startPlanes(ctx); err != nil {
				return err
			}
		}
		if err := s.report(ctx, os.Stdout, runs); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func startPlanes(ctx context.Context) (*sandbox.Sandbox, error) {
	clusters := make([]sandbox.ClusterOptions, clusterCount)
	for i := range clusters {
		clusters[i].Name = fmt.Sprint("cluster-", i+1)
	}
	return sandbox.Start(ctx, clusters...)
}
