package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

type comparison struct {
	workload
	// bare has the samples of each baseline.
	bare   [][]sample
	tender []sample
	// found holds the figures that came of the runs themselves.
	found []figure
}

func report(out io.Writer, c comparison) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\n%s\tTO LAST WRITE\tRANGE\tREQUESTS\tWRITES\tTO RETURN\tCPU: CLIENT\tCOMMANDS\tSERVERS\tPEAK\tTENDER'S RATIO\n", c.name)
	fmt.Fprintf(table, "  Tender\t%s\t%s\t%d MiB\t\n", columns(c.tender), costs(median(c.tender)), c.peakMiB())
	for i, base := range c.baselines {
		bare := median(c.bare[i])
		ratio := median(c.tender).elapsed.Seconds() / bare.elapsed.Seconds()
		fmt.Fprintf(table, "  %s\t%s\t%s\t\t%.2f %s\n", base.name, columns(c.bare[i]), costs(bare), ratio, verdict(ratio, base.limit))
	}
	figures := c.found
	if c.figures != nil {
		figures = append(figures, c.figures(c)...)
	}
	for _, f := range figures {
		fmt.Fprintf(table, "  %s: %.4g %s\n", f.name, f.value, verdict(f.value, f.limit))
	}
	return table.Flush()
}

func costs(s sample) string {
	return fmt.Sprintf("%.3f s\t%.2f s\t%.2f s\t%.2f s", s.ended.Seconds(), s.cpu.Seconds(), s.commandCPU.Seconds(), s.serverCPU.Seconds())
}

// peakMiB is the highest of Tender's runs.
func (c comparison) peakMiB() int {
	return slices.MaxFunc(c.tender, func(a, b sample) int { return cmp.Compare(a.peakMiB, b.peakMiB) }).peakMiB
}

func byTime(a, b sample) int { return cmp.Compare(a.elapsed, b.elapsed) }

func median(samples []sample) sample {
	return slices.SortedFunc(slices.Values(samples), byTime)[len(samples)/2]
}

func columns(samples []sample) string {
	middle := median(samples)
	return fmt.Sprintf("%.3f s\t%.2f-%.2f\t%d\t%d", middle.elapsed.Seconds(),
		slices.MinFunc(samples, byTime).elapsed.Seconds(), slices.MaxFunc(samples, byTime).elapsed.Seconds(), middle.requests, middle.writes)
}

func verdict(value, limit float64) string {
	if value > limit {
		return fmt.Sprintf("(OVER %g)", limit)
	}
	return fmt.Sprintf("(within %g)", limit)
}

func printFigures(out io.Writer, title string, figures ...figure) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\n%s\tFIGURE\n", title)
	for _, f := range figures {
		fmt.Fprintf(table, "%s\t%.3g %s\n", f.name, f.value, verdict(f.value, f.limit))
	}
	return table.Flush()
}
