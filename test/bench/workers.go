package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	// workersName is what -only calls these measurements.
	workersName = "workers"

	addedLatency = 50 * time.Millisecond
	// With this little concurrency the workers wait for the network, and not for the few cores that they share here.
	workerConcurrency = 1
	scaledClusters    = 256
	leastSpeedUp      = 3

	failoverClusters = 16
)

// farm is a fleet on a NATS cluster. Its clusters are spread over the API servers, behind slow links, with a ConfigMap each.
type farm struct {
	*sandbox.Fleet
	servers  []*sandbox.Cluster
	name     string
	clusters int
	revision int
}

// reportWorkers compares four workers with one, and times how clusters move when a worker ends.
func (b *bench) reportWorkers(ctx context.Context, out io.Writer, runs int) error {
	var addresses []string
	for _, server := range b.box.Clusters {
		link, err := sandbox.NewSlowLink(server.Address, addedLatency)
		if err != nil {
			return err
		}
		defer link.Close()
		addresses = append(addresses, link.Address())
	}
	var one, four []sample
	var emptyMiB, busyMiB int
	if err := b.withFarm(ctx, "scaled", scaledClusters, addresses, func(f *farm) error {
		for range runs {
			alone, together, err := f.scale(ctx)
			if err != nil {
				return err
			}
			one, four, busyMiB = append(one, alone), append(four, together), max(busyMiB, together.peakMiB)
		}
		spare, err := f.Start(ctx, "deployer", "--shard-key=spare")
		if err == nil {
			emptyMiB = peakMiB(spare.PID())
		}
		return err
	}); err != nil {
		return err
	}
	var killed, terminated time.Duration
	if err := b.withFarm(ctx, "failover", failoverClusters, addresses, func(f *farm) (err error) {
		if killed, err = slowest(runs, func(int) (time.Duration, error) { return f.failOver(ctx, f.kill) }); err == nil {
			terminated, err = slowest(runs, func(int) (time.Duration, error) { return f.failOver(ctx, f.terminate) })
		}
		return err
	}); err != nil {
		return err
	}

	speedUp, judged := median(one).elapsed.Seconds()/median(four).elapsed.Seconds(), "at least"
	if speedUp < leastSpeedUp {
		judged = "UNDER"
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\nEDIT ON %d CLUSTERS, +%s\tTIME\tRANGE\tREQUESTS\tWRITES\tSPEED-UP\n", scaledClusters, addedLatency)
	fmt.Fprintf(table, "one worker\t%s\t\nfour workers\t%s\t%.1f (%s %d)\n", columns(one), columns(four), speedUp, judged, leastSpeedUp)
	fmt.Fprint(table, "\nWORKERS\tFIGURE\n")
	for _, f := range []figure{
		{"MiB of an idle worker with no cluster", float64(emptyMiB), 100},
		{"seconds from a kill until all its clusters are written, at worst", killed.Seconds(), 10},
		{"seconds from SIGTERM until all its idle clusters have moved, at worst", terminated.Seconds(), 2},
	} {
		if f.value > 0 { // Only Linux tells the memory.
			fmt.Fprintf(table, "%s\t%.3g %s\n", f.name, f.value, verdict(f.value, f.limit))
		}
	}
	if busyMiB > 0 {
		fmt.Fprintf(table, "MiB of a busy worker with about %d clusters, at its peak\t%d\n", scaledClusters/4, busyMiB)
	}
	return table.Flush()
}

func (b *bench) withFarm(ctx context.Context, name string, clusters int, addresses []string, use func(*farm) error) error {
	fleet, err := b.box.StartFleet(ctx, b.binary, name)
	if err != nil {
		return err
	}
	defer fleet.Close()
	for _, service := range []string{"planner", "status"} {
		if _, err := fleet.Start(ctx, service); err != nil {
			return err
		}
	}
	documents := []string{profile("web", "clusterSelector: {matchLabels: {env: test}}", "policyRefs: [{kind: ConfigMap, name: web}]")}
	for i := range clusters {
		document, err := fleet.ClusterDocuments(fmt.Sprint("c", i), addresses[i%len(addresses)])
		if err != nil {
			return err
		}
		documents = append(documents, document)
	}
	if _, err := fleet.Run(ctx, strings.Join(documents, "\n---\n"), "apply", "-f", "-"); err != nil {
		return err
	}
	return use(&farm{Fleet: fleet, servers: b.box.Clusters, name: name, clusters: clusters})
}

// edit changes the ConfigMap of every cluster.
func (f *farm) edit(ctx context.Context, flags ...string) error {
	f.revision++
	source := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: web, annotations: {projectsveltos.io/template: ok}}, data: {content: %q}}",
		configMap(f.name, "{{ .Cluster.metadata.name }}", fmt.Sprint(f.revision)))
	_, err := f.Run(ctx, source, append([]string{"apply", "-f", "-"}, flags...)...)
	return err
}

func (f *farm) requestsSince(moment time.Time) (all sandbox.Requests, err error) {
	for _, server := range f.servers {
		requests, err := f.Requests(server)
		if err != nil {
			return nil, err
		}
		all = append(all, requests.Since(moment)...)
	}
	return all, nil
}

// hire starts workers, and has them deploy once, so that their connections are open and discovery is read.
func (f *farm) hire(ctx context.Context, count int, flags ...string) (workers []*sandbox.Member, err error) {
	for range count {
		worker, err := f.Start(ctx, "deployer", flags...)
		if err != nil {
			return nil, err
		}
		workers = append(workers, worker)
	}
	if err := f.edit(ctx, "--wait"); err != nil {
		return nil, err
	}
	return workers, nil
}

func dismiss(workers []*sandbox.Member) error {
	for _, worker := range workers {
		if err := worker.Stop(); err != nil {
			return err
		}
	}
	return nil
}

// scale starts with new workers each time, since their random names decide how evenly the clusters spread.
func (f *farm) scale(ctx context.Context) (alone, together sample, err error) {
	for count, cost := range map[int]*sample{1: &alone, 4: &together} {
		// Probes would fall into the slower contender's time alone.
		workers, err := f.hire(ctx, count, fmt.Sprint("--concurrency=", workerConcurrency), "--probe-interval=1h")
		if err != nil {
			return alone, together, err
		}
		if *cost, err = f.timeEdit(ctx); err != nil {
			return alone, together, err
		}
		cost.peakMiB = peakMiB(workers[0].PID())
		if err := dismiss(workers); err != nil {
			return alone, together, err
		}
	}
	return alone, together, nil
}

func (f *farm) timeEdit(ctx context.Context) (sample, error) {
	began := time.Now()
	if err := f.edit(ctx, "--wait"); err != nil {
		return sample{}, err
	}
	elapsed := time.Since(began)
	requests, err := f.requestsSince(began)
	if written := len(requests.Writes().Succeeded()); err == nil && written != f.clusters {
		err = fmt.Errorf("%d writes for %d clusters", written, f.clusters)
	}
	return sample{elapsed: elapsed, requests: len(requests), writes: len(requests.Writes())}, err
}

// failOver has end take the first of two workers away, and say how long its clusters were without one.
func (f *farm) failOver(ctx context.Context, end func(ctx context.Context, leaving, heir *sandbox.Member) (time.Duration, error)) (time.Duration, error) {
	workers, err := f.hire(ctx, 2)
	if err != nil {
		return 0, err
	}
	elapsed, err := end(ctx, workers[0], workers[1])
	if err != nil {
		return 0, err
	}
	return elapsed, dismiss(workers[1:])
}

// kill comes right after an edit is acknowledged, and a second edit makes sure that every cluster has work left.
func (f *farm) kill(ctx context.Context, leaving, _ *sandbox.Member) (time.Duration, error) {
	if err := f.edit(ctx); err != nil {
		return 0, err
	}
	began := time.Now()
	leaving.Kill()
	if err := f.edit(ctx, "--wait"); err != nil {
		return 0, err
	}
	requests, err := f.requestsSince(began)
	if err != nil || len(requests.Writes()) == 0 {
		return 0, cmp.Or(err, errors.New("nothing was written after the kill"))
	}
	last := slices.MaxFunc(requests.Writes(), func(a, b sandbox.Request) int { return a.Received.Compare(b.Received) })
	return last.Received.Sub(began), nil
}

// terminate asks tender workers, so its time includes one run of the CLI at least.
func (f *farm) terminate(ctx context.Context, leaving, heir *sandbox.Member) (time.Duration, error) {
	began, stopped := time.Now(), make(chan error, 1)
	go func() { stopped <- leaving.Stop() }()
	err := poll(ctx, func() (bool, error) {
		roster, err := f.Roster(ctx)
		return slices.ContainsFunc(roster.Items, func(w sandbox.WorkerLoad) bool {
			return w.Clusters == f.clusters && slices.Contains(heir.WorkerNames(), w.Name)
		}), err
	})
	return time.Since(began), errors.Join(err, <-stopped)
}
