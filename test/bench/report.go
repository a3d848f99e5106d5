package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

const memoryLimitMiB = 250

type comparison struct {
	workload
	bare, tender []sample
}

func report(out io.Writer, results []comparison) error {
	if len(results) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "WORKLOAD\tCLIENT\tTIME\tRANGE\tREQUESTS\tWRITES\tRATIO\tMEMORY")
	for _, r := range results {
		fmt.Fprintf(table, "%s\t%s\t%s\t\t\n", r.name, r.baseline, columns(r.bare))
		ratio := median(r.tender).elapsed.Seconds() / median(r.bare).elapsed.Seconds()
		memory := "unknown"
		if peak := slices.MaxFunc(r.tender, func(a, b sample) int { return cmp.Compare(a.peakMiB, b.peakMiB) }).peakMiB; peak > 0 {
			memory = fmt.Sprintf("%d MiB %s", peak, verdict(float64(peak), memoryLimitMiB))
		}
		fmt.Fprintf(table, "\tTender\t%s\t%.1f %s\t%s\n", columns(r.tender), ratio, verdict(ratio, r.limit), memory)
	}
	return table.Flush()
}

func byTime(a, b sample) int { return cmp.Compare(a.elapsed, b.elapsed) }

func median(samples []sample) sample {
	return slices.SortedFunc(slices.Values(samples), byTime)[len(samples)/2]
}

func columns(samples []sample) string {
	middle := median(samples)
	return fmt.Sprintf("%.2f s\t%.2f-%.2f\t%d\t%d", middle.elapsed.Seconds(),
		slices.MinFunc(samples, byTime).elapsed.Seconds(), slices.MaxFunc(samples, byTime).elapsed.Seconds(), middle.requests, middle.writes)
}

func verdict(value, limit float64) string {
	if value > limit {
		return fmt.Sprintf("(OVER %g)", limit)
	}
	return fmt.Sprintf("(within %g)", limit)
}
