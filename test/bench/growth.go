package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

const growthName = "growth"

var (
	fleets   = flag.String("fleets", "100x50,1000x50,1000x10,10000x10,4x100c,4x1000c", "the clusters and profiles of each fleet of the workload growth; c makes a chain")
	plotFile = flag.String("plot", "", "where the workload growth draws time and memory against the fleet's size, as SVG")
)

func parseShape(text string) (s shape, err error) {
	numbers, chain := strings.CutSuffix(text, "c")
	if _, err := fmt.Sscanf(numbers+"\n", "%dx%d\n", &s.clusters, &s.profiles); err != nil || s.clusters < 1 || s.profiles < 1 {
		return s, fmt.Errorf("%q is no fleet: write 1000x50, or 4x100c for a chain", text)
	}
	s.chain = chain
	return s, nil
}

// size holds the medians of a fleet's way from an empty store to all Provisioned.
type size struct {
	shape
	registration, rollout, processor time.Duration
	peakMiB, diskMiB                 int
}

func sizeOf(s shape, runs []scaleRun) size {
	return size{
		shape:        s,
		registration: medianOf(runs, func(r scaleRun) time.Duration { return r.registration }),
		rollout:      medianOf(runs, func(r scaleRun) time.Duration { return r.rollout }),
		processor:    medianOf(runs, func(r scaleRun) time.Duration { return r.processor }),
		peakMiB:      medianOf(runs, func(r scaleRun) int { return r.rolloutMiB }),
		diskMiB:      medianOf(runs, func(r scaleRun) int { return int(r.diskBytes >> 20) }),
	}
}

func (b *bench) measureSize(ctx context.Context, s shape, runs int) (size, error) {
	fmt.Fprintln(os.Stderr, "Measuring:", s)
	all := make([]scaleRun, min(runs, mostFleetRuns))
	for i := range all {
		if err := b.withSimulatedFleet(ctx, s, func(f *simulatedFleet) (err error) { all[i], err = f.rollOut(ctx); return err }); err != nil {
			return size{}, fmt.Errorf("%s: %w", s, err)
		}
		fmt.Fprintf(os.Stderr, "  %+v\n", all[i])
	}
	return sizeOf(s, all), nil
}

// reportGrowth shows whether time and memory grow faster than the work.
func (b *bench) reportGrowth(ctx context.Context, out io.Writer, runs int) error {
	var sizes []size
	for text := range strings.SplitSeq(*fleets, ",") {
		s, err := parseShape(text)
		if err != nil {
			return err
		}
		measured, err := b.measureSize(ctx, s, runs)
		if err != nil {
			return err
		}
		sizes = append(sizes, measured)
	}
	if b.scaled.clusters > 0 {
		sizes = append(sizes, b.scaled)
	}
	slices.SortFunc(sizes, func(a, b size) int { return cmp.Or(a.profiles-b.profiles, a.clusters-b.clusters) })
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nSIMULATED FLEET\tREGISTRATION\tFOR A CLUSTER\tROLLOUT\tFOR A UNIT\tPROCESSOR\tMEMORY\tDISK")
	for _, s := range sizes {
		fmt.Fprintf(table, "%s\t%.1f s\t%d µs\t%.1f s\t%d µs\t%.1f s\t%d MiB\t%d MiB\n", s.shape, s.registration.Seconds(), s.registration.Microseconds()/int64(s.clusters),
			s.rollout.Seconds(), s.rollout.Microseconds()/int64(s.clusters*s.profiles), s.processor.Seconds(), s.peakMiB, s.diskMiB)
	}
	if err := table.Flush(); err != nil || *plotFile == "" {
		return err
	}
	return os.WriteFile(*plotFile, plot(sizes), 0o644)
}
