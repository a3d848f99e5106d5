// Command bench times Tender beside a bare client that does the same work on the same API servers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/test/sandbox"
)

const clusterCount = 4

// workload is one job, done both ways.
type workload struct {
	name, baseline string
	// limit is how many times the baseline's time Tender may take.
	limit float64
	// configMaps is how many ConfigMaps a finished run has left in its namespace on each cluster.
	configMaps int
	// documents is what Tender is given.
	documents func(namespace string) []string
	// prepare readies the baseline for one cluster. Only the function that it returns is timed.
	prepare func(config *rest.Config, namespace string) (func(context.Context) error, error)
}

func main() {
	runs := flag.Int("runs", 5, "how many runs each median is taken from")
	only := flag.String("only", "", "run only the workloads whose name has this text")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, max(*runs, 1), *only)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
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
	workloads := slices.DeleteFunc([]workload{
		graphWorkload(),
		releasesWorkload("25 releases in one profile", chart, repository.URL(), 1),
		releasesWorkload("25 releases in 25 profiles", chart, repository.URL(), releaseCount),
	}, func(w workload) bool { return !strings.Contains(w.name, only) })
	withUpkeep, withWorkers := strings.Contains(upkeepName, only), strings.Contains(workersName, only)
	withBridge, withTracing := strings.Contains(bridgeName, only), strings.Contains(tracingName, only)
	if len(workloads) == 0 && !withUpkeep && !withWorkers && !withBridge && !withTracing {
		return fmt.Errorf("no workload's name has %q", only)
	}

	clusters := make([]sandbox.ClusterOptions, clusterCount)
	for i := range clusters {
		clusters[i].Name = fmt.Sprint("cluster-", i+1)
	}
	b := &bench{}
	if b.box, err = sandbox.Start(ctx, clusters...); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.box.Close()) }()
	if b.binary, err = sandbox.TenderBinary(ctx, b.box.Dir); err != nil {
		return err
	}
	results := make([]comparison, len(workloads))
	for i, w := range workloads {
		fmt.Fprintln(os.Stderr, "Measuring:", w.name)
		if results[i], err = b.compare(ctx, w, runs); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	fmt.Printf("\n%d API servers and Tender on %d cores (%s/%s). Medians of %d runs; the highest peak of memory.\n\n",
		clusterCount, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runs)
	if err = report(os.Stdout, results); err == nil && withUpkeep {
		err = b.reportUpkeep(ctx, os.Stdout, chart, runs)
	}
	if err == nil && withTracing {
		err = b.reportTracing(ctx, os.Stdout, releasesWorkload("25 releases in 25 profiles", chart, repository.URL(), releaseCount), runs)
	}
	if err == nil && withBridge {
		err = b.reportBridge(ctx, os.Stdout, runs)
	}
	if err == nil && withWorkers {
		err = b.reportWorkers(ctx, os.Stdout, runs)
	}
	return err
}
