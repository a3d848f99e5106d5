package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"text/tabwriter"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
)

const (
	soakName    = "soak"
	soakSamples = 20
	// soakPace is the least time from one edit to the next, and flatLimit how much a figure may grow in the second half.
	soakPace  = 250 * time.Millisecond
	flatLimit = 1.25
)

var soakTime = flag.Duration("soak", 20*time.Minute, "how long the workload soak edits a fleet")

// vitalSigns are a fleet's size at one moment of a soak. The store is counted as its streams tell, and as files.
type vitalSigns struct {
	edits, heapKiB, goroutines, consumers, blobs, storedKiB, recentKiB, diskKiB int
}

func (f *simulatedFleet) vitalSigns(ctx context.Context, edits int) (v vitalSigns, err error) {
	if v.heapKiB, v.goroutines, err = f.vitals(ctx, soakName); err != nil {
		return v, err
	}
	streams, err := f.streams(ctx)
	for name, state := range streams {
		v.consumers += state.Consumers
		if name == string(bus.Verdicts) || name == string(bus.Notices) {
			v.recentKiB += int(state.Bytes >> 10)
		} else {
			v.storedKiB += int(state.Bytes >> 10)
		}
	}
	v.edits, v.heapKiB, v.diskKiB, v.blobs = edits, v.heapKiB>>10, int(f.diskBytes()>>10), int(streams[string(bus.Blobs)].Msgs)
	return v, err
}

// edit makes one change and waits for its work: new content for all clusters, a profile that comes or goes, or a label.
func (f *simulatedFleet) edit(ctx context.Context, draw *rand.Rand, number int) error {
	content := fmt.Sprintf("%d %01000d", number, 0)
	passing := fmt.Sprint("passing-", draw.IntN(5))
	switch draw.IntN(4) {
	case 0:
		return f.relabel(ctx, draw.IntN(f.clusters), []string{"on", "off"}[draw.IntN(2)])
	case 1:
		if draw.IntN(2) == 0 {
			return command(ctx, f.cli, addon(passing, ""), "delete", "-f", "-", "--ignore-not-found", "--wait")
		}
		return command(ctx, f.cli, addon(passing, content, everywhere), "apply", "-f", "-", "--wait")
	}
	return command(ctx, f.cli, addon(fmt.Sprint("addon-", draw.IntN(f.profiles)), content, everywhere), "apply", "-f", "-", "--wait")
}

func (b *bench) reportSoak(ctx context.Context, out io.Writer, _ int) error {
	fmt.Fprintln(os.Stderr, "Measuring:", soakName)
	return b.withSimulatedFleet(ctx, shape{clusters: 50, profiles: 10}, func(f *simulatedFleet) error {
		if _, err := f.rollOut(ctx); err != nil {
			return err
		}
		var signs []vitalSigns
		draw, pace := rand.New(rand.NewPCG(1, 1)), time.NewTicker(soakPace)
		defer pace.Stop()
		for began, edits := time.Now(), 0; len(signs) < soakSamples; edits++ {
			<-pace.C
			if err := f.edit(ctx, draw, edits); err != nil {
				return err
			}
			if time.Since(began) > *soakTime/soakSamples*time.Duration(len(signs)+1) {
				v, err := f.vitalSigns(ctx, edits+1)
				signs = append(signs, v)
				if err != nil {
					return err
				}
				fmt.Fprintf(os.Stderr, "  %+v\n", v)
			}
		}
		return printSoak(out, f.shape, signs)
	})
}

// printSoak compares the highest figure of the last quarter with that of the second, since collection comes in rounds.
func printSoak(out io.Writer, s shape, signs []vitalSigns) error {
	fmt.Fprintf(out, "\nA soak of %s: %d edits of a simulated fleet of %s. The highest figure of each quarter.\n\n", *soakTime, signs[len(signs)-1].edits, s)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "FIGURE\t1\t2\t3\t4\tFOURTH TO SECOND")
	for _, figure := range []struct {
		name string
		of   func(vitalSigns) int
	}{
		{"Live heap, KiB", func(v vitalSigns) int { return v.heapKiB }},
		{"Goroutines", func(v vitalSigns) int { return v.goroutines }},
		{"Consumers", func(v vitalSigns) int { return v.consumers }},
		{"Blobs", func(v vitalSigns) int { return v.blobs }},
		{"Stored state, KiB", func(v vitalSigns) int { return v.storedKiB }},
		{"Verdicts and notices, KiB", func(v vitalSigns) int { return v.recentKiB }},
		{"Files, KiB", func(v vitalSigns) int { return v.diskKiB }},
	} {
		var highest [4]int
		for i, v := range signs {
			highest[4*i/len(signs)] = max(highest[4*i/len(signs)], figure.of(v))
		}
		ratio := float64(highest[3]) / float64(highest[1])
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%.2f %s\n", figure.name, highest[0], highest[1], highest[2], highest[3], ratio, verdict(ratio, flatLimit))
	}
	return table.Flush()
}
