package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
)

const scaleName = "scale"

var (
	scaleClusters = flag.Int("scale-clusters", 10_000, "how many clusters the workload scale simulates")
	idleWatch     = flag.Duration("idle", time.Minute, "how long the workload scale watches an idle fleet; a minute covers one round of probes")
)

// scaleRun is what one life of a simulated fleet cost.
type scaleRun struct {
	registration, rollout, processor, bare time.Duration
	label, restart                         time.Duration
	rolloutMiB, peakMiB, messages          int
	diskBytes                              int64
	idleShare                              float64
	idleGrowth                             int64
	republished                            uint64
}

func medianOf[T any, V cmp.Ordered](runs []T, of func(T) V) V {
	values := make([]V, len(runs))
	for i, run := range runs {
		values[i] = of(run)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func timed(work func() error) (time.Duration, error) {
	began := time.Now()
	err := work()
	return time.Since(began), err
}

// rollOut takes a fleet from an empty store to all Provisioned.
func (f *simulatedFleet) rollOut(ctx context.Context) (run scaleRun, err error) {
	if run.registration, err = timed(func() error { return f.register(ctx) }); err != nil {
		return run, err
	}
	run.rollout, err = timed(func() error { return f.deploy(ctx) })
	run.processor, run.rolloutMiB, run.diskBytes = f.processorTime(), peakMiB(f.server.PID()), f.diskBytes()
	if err == nil {
		_, _, err = f.vitals(ctx, fmt.Sprintf("rollout-%dx%d", f.clusters, f.profiles))
	}
	return run, err
}

// timeLabels has twenty clusters gain a profile and lose it again, one change at a time.
func (f *simulatedFleet) timeLabels(ctx context.Context) (time.Duration, error) {
	turn := 0
	samples, err := sampled(40, func() (time.Duration, error) {
		turn++
		return timed(func() error { return f.relabel(ctx, turn%20, []string{"on", "off"}[(turn-1)/20]) })
	})
	if err != nil {
		return 0, err
	}
	return median(samples).elapsed, nil
}

// timeRestart kills the simulator, and ends once the next has answered for the whole fleet and accepted a change.
func (f *simulatedFleet) timeRestart(ctx context.Context, run *scaleRun) error {
	if err := f.awaitQuiet(ctx); err != nil {
		return err
	}
	before, err := f.streams(ctx)
	if err != nil {
		return err
	}
	f.kill()
	if run.restart, err = timed(func() error { return errors.Join(f.start(ctx), f.wantUnits(ctx, f.clusters*f.profiles)) }); err != nil {
		return err
	}
	if err := f.awaitQuiet(ctx); err != nil {
		return err
	}
	b, err := bus.New(f.conn, "bench")
	if err == nil {
		_, err = b.Load(ctx, bus.Reader{
			Stream: bus.Desired, Subjects: []string{wire.AllPlans, wire.MarkSubject}, After: before[string(bus.Desired)].LastSeq,
			Handle: func(m bus.Message) error {
				if m.Type() == wire.TypePlan {
					run.republished++
				}
				return nil
			},
		})
	}
	run.peakMiB = max(run.rolloutMiB, peakMiB(f.server.PID()))
	if err == nil {
		_, _, err = f.vitals(ctx, "restart")
	}
	return err
}

// awaitQuiet returns once the worker has all the clusters, and has used less than a quarter of a core for a second.
func (f *simulatedFleet) awaitQuiet(ctx context.Context) error {
	for limit := time.Now().Add(10 * time.Minute); time.Now().Before(limit); {
		used := f.processorTime()
		if err := pause(ctx, time.Second); err != nil {
			return err
		}
		if f.processorTime()-used > time.Second/4 {
			continue
		}
		if workers, err := f.client.Workers(ctx); err != nil || len(workers.Items) == 1 && workers.Items[0].Clusters == f.clusters {
			return err
		}
	}
	return errors.New("the simulator does not come to rest")
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (f *simulatedFleet) watchIdle(ctx context.Context, run *scaleRun) error {
	used, disk := f.processorTime(), f.diskBytes()
	if err := pause(ctx, *idleWatch); err != nil {
		return err
	}
	run.idleShare, run.idleGrowth = 100*(f.processorTime()-used).Seconds()/idleWatch.Seconds(), f.diskBytes()-disk
	_, _, err := f.vitals(ctx, "idle")
	return err
}

func (b *bench) runScale(ctx context.Context, s shape) (run scaleRun, err error) {
	var traffic []streamTraffic
	err = b.withSimulatedFleet(ctx, s, func(f *simulatedFleet) (err error) {
		if run, err = f.rollOut(ctx); err != nil {
			return err
		}
		if traffic, err = f.traffic(ctx); err != nil {
			return err
		}
		if err = f.awaitQuiet(ctx); err == nil {
			run.label, err = f.timeLabels(ctx)
		}
		if err == nil {
			err = f.timeRestart(ctx, &run)
		}
		if err == nil {
			err = f.watchIdle(ctx, &run)
		}
		return err
	})
	if err == nil {
		run.bare, run.messages, err = b.moveBare(ctx, traffic)
	}
	fmt.Fprintf(os.Stderr, "  %+v\n", run)
	return run, err
}

func (b *bench) reportScale(ctx context.Context, out io.Writer, runs int) error {
	fmt.Fprintln(os.Stderr, "Measuring:", scaleName)
	large := shape{clusters: max(*scaleClusters, smallFleet), profiles: simulatedProfiles}
	var all []scaleRun
	var small []time.Duration
	for range runs {
		run, err := b.runScale(ctx, large)
		if err != nil {
			return err
		}
		all = append(all, run)
		err = b.withSimulatedFleet(ctx, shape{clusters: smallFleet, profiles: large.profiles}, func(f *simulatedFleet) error {
			_, err := f.rollOut(ctx)
			if err = errors.Join(err, f.awaitQuiet(ctx)); err != nil {
				return err
			}
			label, err := f.timeLabels(ctx)
			small = append(small, label)
			return err
		})
		if err != nil {
			return err
		}
	}
	b.scaled = sizeOf(large, all)
	seconds := func(of func(scaleRun) time.Duration) float64 { return medianOf(all, of).Seconds() }
	whole, bare := seconds(func(r scaleRun) time.Duration { return r.registration + r.rollout }), seconds(func(r scaleRun) time.Duration { return r.bare })
	label, smallLabel := seconds(func(r scaleRun) time.Duration { return r.label }), medianOf(small, time.Duration.Seconds)
	restart, idle := seconds(func(r scaleRun) time.Duration { return r.restart }), medianOf(all, func(r scaleRun) float64 { return r.idleShare })
	memory := medianOf(all, func(r scaleRun) int { return r.peakMiB })

	fmt.Fprintf(out, "\nA simulated fleet of %s: real JetStream, planner, deployer and status, with only the calls to clusters replaced.\n\n", large)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "From an empty store to all Provisioned\t%.1f s %s, of which %.1f s to register the clusters\n",
		whole, verdict(whole, 120), seconds(func(r scaleRun) time.Duration { return r.registration }))
	fmt.Fprintf(table, "Bare JetStream, for as many messages\t%.1f s for %d; Tender takes %.1f times that\n", bare, medianOf(all, func(r scaleRun) int { return r.messages }), whole/bare)
	fmt.Fprintf(table, "Processor time, and the store\t%.1f s, %d MiB\n", seconds(func(r scaleRun) time.Duration { return r.processor }), b.scaled.diskMiB)
	fmt.Fprintf(table, "Peak of memory\t%d MiB %s\n", memory, verdict(float64(memory), 3072))
	fmt.Fprintf(table, "One cluster's label\t%.1f ms, and %.1f ms at %d clusters: %.2f times %s\n", 1000*label, 1000*smallLabel, smallFleet, label/smallLabel, verdict(label/smallLabel, 2))
	fmt.Fprintf(table, "Restart after a kill\t%.1f s %s, and at most %d plans published again\n",
		restart, verdict(restart, 20), slices.MaxFunc(all, func(a, b scaleRun) int { return cmp.Compare(a.republished, b.republished) }).republished)
	fmt.Fprintf(table, "Idle for %s\t%.1f%% of a core %s, and at most %d bytes more on disk\n",
		*idleWatch, idle, verdict(idle, 5), slices.MaxFunc(all, func(a, b scaleRun) int { return cmp.Compare(a.idleGrowth, b.idleGrowth) }).idleGrowth)
	return table.Flush()
}
