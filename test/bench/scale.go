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
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	scaleName = "scale"
	fullFleet = 10_000
	// fewProfiles is the fleet with which an edit is compared.
	fewProfiles = 5
	// mostFleetRuns bounds the runs of a simulated fleet, which take minutes each.
	mostFleetRuns = 3
)

var (
	scaleClusters = flag.Int("scale-clusters", fullFleet, "how many clusters the workload scale simulates")
	idleWatch     = flag.Duration("idle", time.Minute, "how long the workload scale watches an idle fleet; a minute covers one round of probes")
)

// scaleRun is what one life of a simulated fleet cost.
type scaleRun struct {
	registration, rollout, processor, bare time.Duration
	edit, label, restart, join             time.Duration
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

// timeEdit gives one profile new content, and ends once that is on every cluster.
func (f *simulatedFleet) timeEdit(ctx context.Context) (time.Duration, error) {
	if err := f.awaitQuiet(ctx); err != nil {
		return 0, err
	}
	elapsed, err := timed(func() error {
		return command(ctx, f.cli, addon("addon-0", "edited", everywhere), "apply", "-f", "-", "--wait", "--timeout=30m")
	})
	if err == nil {
		_, _, err = f.vitals(ctx, fmt.Sprintf("edit-%dx%d", f.clusters, f.profiles))
	}
	return elapsed, errors.Join(err, f.wantUnits(ctx, f.clusters*f.profiles))
}

// timeRestart kills the simulator. It ends once the next has answered for the whole fleet, has claimed every cluster, and
// has carried a change out.
func (f *simulatedFleet) timeRestart(ctx context.Context, run *scaleRun) error {
	if err := f.awaitQuiet(ctx); err != nil {
		return err
	}
	before, err := f.streams(ctx)
	if err != nil {
		return err
	}
	run.peakMiB = peakMiB(f.server.PID())
	f.kill()
	run.restart, err = timed(func() error {
		if err := f.start(ctx); err != nil {
			return err
		}
		return errors.Join(f.wantUnits(ctx, f.clusters*f.profiles), f.awaitWorkers(ctx, 1), f.relabel(ctx, 0, "on"))
	})
	if err = errors.Join(err, f.awaitQuiet(ctx)); err != nil {
		return err
	}
	b, err := bus.New(f.conn, "bench")
	if err == nil {
		relabelled := wire.PlanSubject(api.DefaultShard, simulatedKey(0))
		_, err = b.Load(ctx, bus.Reader{
			Stream: bus.Desired, Subjects: []string{wire.AllPlans, wire.MarkSubject}, After: before[string(bus.Desired)].LastSeq,
			Handle: func(m bus.Message) error {
				if m.Type() == wire.TypePlan && m.Subject != relabelled {
					run.republished++
				}
				return nil
			},
		})
	}
	run.peakMiB = max(run.peakMiB, peakMiB(f.server.PID()))
	if err == nil {
		_, _, err = f.vitals(ctx, "restart")
	}
	return err
}

// timeJoin starts a second worker, and ends once that has claimed all its clusters.
func (f *simulatedFleet) timeJoin(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	worker, err := f.simulator.Serve(ctx, "run", "deployer")
	if err != nil {
		return 0, err
	}
	defer worker.Kill()
	err = f.awaitWorkers(ctx, 2)
	return time.Since(began), err
}

// awaitWorkers returns once so many workers have every cluster between them, each in the partitions that are its own.
func (f *simulatedFleet) awaitWorkers(ctx context.Context, count int) error {
	for {
		workers, err := f.client.Workers(ctx)
		if err != nil {
			return err
		}
		var ids []api.WorkerID
		for _, worker := range workers.Items {
			ids = append(ids, worker.Name)
		}
		due, owners := map[api.WorkerID]int{}, roster.Place(ids)
		for i := range f.clusters {
			due[owners[wire.Partition(simulatedKey(i))]]++
		}
		if len(ids) == count && !slices.ContainsFunc(workers.Items, func(w contract.WorkerLoad) bool { return w.Clusters != due[w.Name] }) {
			return nil
		}
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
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
	err = b.withSimulatedFleet(ctx, s, func(f *simulatedFleet) (err error) {
		if run, err = f.rollOut(ctx); err != nil {
			return err
		}
		if run.edit, err = f.timeEdit(ctx); err != nil {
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
		if err == nil {
			run.join, err = f.timeJoin(ctx)
		}
		return err
	})
	if err == nil {
		run.bare, run.messages, err = b.moveBare(ctx, s.clusters)
	}
	fmt.Fprintf(os.Stderr, "  %+v\n", run)
	return run, err
}

// afterRollout times something on a fleet that has been deployed and has come to rest.
func (b *bench) afterRollout(ctx context.Context, s shape, measure func(*simulatedFleet, context.Context) (time.Duration, error)) (elapsed time.Duration, err error) {
	err = b.withSimulatedFleet(ctx, s, func(f *simulatedFleet) error {
		_, err := f.rollOut(ctx)
		if err = errors.Join(err, f.awaitQuiet(ctx)); err == nil {
			elapsed, err = measure(f, ctx)
		}
		return err
	})
	return elapsed, err
}

func (b *bench) reportScale(ctx context.Context, out io.Writer, runs int) error {
	fmt.Fprintln(os.Stderr, "Measuring:", scaleName)
	large := shape{clusters: max(*scaleClusters, smallFleet), profiles: simulatedProfiles}
	var all []scaleRun
	var smallLabels, smallEdits []time.Duration
	for range min(runs, mostFleetRuns) {
		run, err := b.runScale(ctx, large)
		if err != nil {
			return err
		}
		label, err := b.afterRollout(ctx, shape{clusters: smallFleet, profiles: large.profiles}, (*simulatedFleet).timeLabels)
		if err != nil {
			return err
		}
		edit, err := b.afterRollout(ctx, shape{clusters: large.clusters, profiles: fewProfiles}, (*simulatedFleet).timeEdit)
		if err != nil {
			return err
		}
		all, smallLabels, smallEdits = append(all, run), append(smallLabels, label), append(smallEdits, edit)
	}
	b.scaled = sizeOf(large, all)
	seconds := func(of func(scaleRun) time.Duration) float64 { return medianOf(all, of).Seconds() }
	bare := seconds(func(r scaleRun) time.Duration { return r.bare })
	against := func(of func(scaleRun) time.Duration, limit float64) string {
		return fmt.Sprintf("%.1f s, %.2f B %s", seconds(of), seconds(of)/bare, verdict(seconds(of)/bare, limit))
	}
	edit, smallEdit := func(r scaleRun) time.Duration { return r.edit }, medianOf(smallEdits, time.Duration.Seconds)
	label, smallLabel := seconds(func(r scaleRun) time.Duration { return r.label }), medianOf(smallLabels, time.Duration.Seconds)
	idle, memory := medianOf(all, func(r scaleRun) float64 { return r.idleShare }), medianOf(all, func(r scaleRun) int { return r.peakMiB })
	republished := slices.MaxFunc(all, func(a, b scaleRun) int { return cmp.Compare(a.republished, b.republished) }).republished
	grown := slices.MaxFunc(all, func(a, b scaleRun) int { return cmp.Compare(a.idleGrowth, b.idleGrowth) }).idleGrowth

	fmt.Fprintf(out, "\nA simulated fleet of %s: real JetStream, planner, deployer and status, with only the calls to clusters replaced. Medians of %d runs.\n\n", large, len(all))
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "B: bare JetStream, for %d messages\t%.1f s\n", all[0].messages, bare)
	fmt.Fprintf(table, "From an empty store to all Provisioned\t%s, of which %.1f s to register the clusters\n",
		against(func(r scaleRun) time.Duration { return r.registration + r.rollout }, 1.25), seconds(func(r scaleRun) time.Duration { return r.registration }))
	fmt.Fprintf(table, "Its processor time\t%.1f s\n", seconds(func(r scaleRun) time.Duration { return r.processor }))
	fmt.Fprintf(table, "Peak of memory, the restart included\t%d MiB %s\n", memory, verdict(float64(memory), 1280))
	fmt.Fprintf(table, "The store\t%d MiB %s\n", b.scaled.diskMiB, verdict(float64(b.scaled.diskMiB), 300))
	fmt.Fprintf(table, "Restart after a kill\t%s, and at most %d plans published again %s\n",
		against(func(r scaleRun) time.Duration { return r.restart }, 0.15), republished, verdict(float64(republished), 0))
	fmt.Fprintf(table, "An edit of one profile\t%s, and %.1f s with %d profiles: %.2f times %s\n",
		against(edit, 0.15), smallEdit, fewProfiles, seconds(edit)/smallEdit, verdict(seconds(edit)/smallEdit, 1.5))
	fmt.Fprintf(table, "A second worker joins\t%s\n", against(func(r scaleRun) time.Duration { return r.join }, 0.1))
	fmt.Fprintf(table, "One cluster's label\t%.1f ms, and %.1f ms at %d clusters: %.2f times %s\n", 1000*label, 1000*smallLabel, smallFleet, label/smallLabel, verdict(label/smallLabel, 2))
	fmt.Fprintf(table, "Idle for %s\t%.1f%% of a core %s, and at most %d bytes more on disk %s\n", *idleWatch, idle, verdict(idle, 2), grown, verdict(float64(grown), 0))
	return table.Flush()
}
