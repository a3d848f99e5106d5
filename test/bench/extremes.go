package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

const (
	widestName  = "widest"
	removalName = "removal"
)

var widestClusters = flag.Int("widest-clusters", 100_000, "how many clusters the workload widest simulates")

// reportWidest shows whether a cluster costs more in a fleet ten times as large.
func (b *bench) reportWidest(ctx context.Context, out io.Writer, runs int) error {
	const profiles = 10
	tenth, err := b.measureSize(ctx, shape{clusters: *widestClusters / 10, profiles: profiles}, runs)
	if err != nil {
		return err
	}
	whole, err := b.measureSize(ctx, shape{clusters: *widestClusters, profiles: profiles}, runs)
	if err != nil {
		return err
	}
	ratio := whole.processor.Seconds() / tenth.processor.Seconds() / 10
	_, err = fmt.Fprintf(out, "\nA simulated fleet of %s: %.0f s, %d MiB %s, a store of %d MiB. %.0f s of processor time, and %.1f s for %s: %.2f times as much for a cluster %s\n",
		whole.shape, (whole.registration + whole.rollout).Seconds(), whole.peakMiB, verdict(float64(whole.peakMiB), 8192), whole.diskMiB,
		whole.processor.Seconds(), tenth.processor.Seconds(), tenth.shape, ratio, verdict(ratio, 1.15))
	return err
}

// removeAll deletes every profile, and returns the processor time until all is gone and the simulator has come to rest.
func (f *simulatedFleet) removeAll(ctx context.Context) (time.Duration, error) {
	documents := make([]string, f.profiles)
	for i := range documents {
		documents[i] = profile(fmt.Sprint("addon-", i))
	}
	before := f.processorTime()
	err := command(ctx, f.cli, strings.Join(documents, "\n---\n"), "delete", "-f", "-", "--wait", "--timeout=30m")
	err = errors.Join(err, f.wantUnits(ctx, 0), f.awaitQuiet(ctx))
	used := f.processorTime() - before
	if err == nil {
		_, _, err = f.vitals(ctx, fmt.Sprint("removal-", f.profiles))
	}
	return used, err
}

// reportRemoval shows whether removing a profile costs more on a cluster that has many.
func (b *bench) reportRemoval(ctx context.Context, out io.Writer, runs int) error {
	const few, many = 250, 2000
	fmt.Fprintln(os.Stderr, "Measuring:", removalName)
	times := map[int][]time.Duration{}
	for range runs {
		for _, profiles := range []int{few, many} {
			used, err := b.afterRollout(ctx, shape{clusters: 1, profiles: profiles}, (*simulatedFleet).removeAll)
			if err != nil {
				return err
			}
			times[profiles] = append(times[profiles], used)
		}
	}
	small, large := medianOf(times[few], time.Duration.Seconds), medianOf(times[many], time.Duration.Seconds)
	_, err := fmt.Fprintf(out, "\nRemoving %d profiles from one simulated cluster takes %.2f s of processor time, and %d take %.2f s: %.1f times %s\n",
		many, large, few, small, large/small, verdict(large/small, 10))
	return err
}
