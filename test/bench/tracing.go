package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	tracingName = "tracing"
	// tracingLimit is how much longer, in per cent, the Helm workload may take with every span exported.
	tracingLimit = 10
)

// reportTracing times a workload with and without a collector. They take turns in going first, since the API servers
// fill up with each run.
func (b *bench) reportTracing(ctx context.Context, out io.Writer, w workload, runs int) error {
	collector, err := sandbox.NewCollector()
	if err != nil {
		return err
	}
	defer collector.Close()
	defer func() { b.env = nil }()
	samples := map[bool][]sample{}
	for round := range runs + 1 {
		for _, traced := range []bool{round%2 == 0, round%2 != 0} {
			b.env = nil
			if traced {
				// Batches go out during the run, and not after its time is taken.
				b.env = append(collector.Variables(sandbox.OTLPOverHTTP), "OTEL_BSP_SCHEDULE_DELAY=200")
			}
			cost, err := b.trial(ctx, w, b.runTender)
			if err != nil {
				return fmt.Errorf("%s: %w", tracingName, err)
			}
			if round > 0 {
				samples[traced] = append(samples[traced], cost)
			}
		}
	}
	spans := collector.Spans()
	if units := len(spans.Named("unit")); units < (runs+1)*releaseCount*clusterCount/2 {
		return fmt.Errorf("%s: the collector has the spans of only %d units", tracingName, units)
	}
	cost := 100 * (median(samples[true]).elapsed.Seconds()/median(samples[false]).elapsed.Seconds() - 1)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nWORKLOAD\tTRACING\tTIME\tRANGE\tREQUESTS\tWRITES\tCPU\tSPANS\tCOST")
	fmt.Fprintf(table, "%s\toff\t%s\t%s\t\t\n", w.name, columns(samples[false]), medianCPU(samples[false]))
	fmt.Fprintf(table, "\ton\t%s\t%s\t%d\t%+.1f%% %s\n", columns(samples[true]), medianCPU(samples[true]), len(spans)/(runs+1), cost, verdict(cost, tracingLimit))
	return table.Flush()
}

// medianCPU is steadier than the time, most of which is the API servers'.
func medianCPU(samples []sample) string {
	sorted := slices.SortedFunc(slices.Values(samples), func(a, b sample) int { return cmp.Compare(a.cpu, b.cpu) })
	return fmt.Sprintf("%.2f s", sorted[len(sorted)/2].cpu.Seconds())
}
