package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	gatesName  = "promotion through gates"
	stagedName = "promotion of simulated clusters"
	// gateLimit is how many seconds may pass between a gate's opening and the next stage's first write.
	gateLimit = 1
	// stagedLimit is how many times a plain rollout's time stageCount stages may take.
	stagedLimit = 1.5
	stageCount  = 3
	gateDelay   = time.Second
)

var stagedClusters = flag.Int("promotion-clusters", fullFleet, "how many clusters the workload promotion simulates")

// gates are the triggers of the stages but the last. Each stage has one API server.
var gates = [clusterCount - 1]struct{ name, trigger string }{
	{"No trigger: from the stage's write", ""},
	{"A soak: from the stage's write and the delay", "trigger: {auto: {delay: " + gateDelay.String() + "}}"},
	{"By hand: from the start of tender promote", "trigger: {manual: {}}"},
}

// promotion hands the ConfigMap web to the rings from 0 on, which have the triggers.
func promotion(triggers ...string) string {
	stages := make([]string, len(triggers))
	for ring, trigger := range triggers {
		stages[ring] = fmt.Sprintf("{name: ring-%d, clusterSelector: {matchLabels: {ring: '%[1]d'}}, %s}", ring, trigger)
	}
	return "apiVersion: config.projectsveltos.io/v1beta1\nkind: ClusterPromotion\nmetadata: {name: web}\n" +
		"spec: {profileSpec: {policyRefs: [{kind: ConfigMap, namespace: default, name: web}]}, stages: [" + strings.Join(stages, ", ") + "]}"
}

// rollOutWeb gives the ConfigMap web new content, together with what deploys it, and waits.
func rollOutWeb(ctx context.Context, tender sandbox.Tender, deployer, namespace, content string) error {
	documents := deployer + "\n---\n" + configMap("default", "web", configMap(namespace, "web", content))
	return command(ctx, tender, documents, "apply", "-f", "-", "--wait", "--timeout=30m")
}

func (b *bench) reportGates(ctx context.Context, out io.Writer, runs int) error {
	fmt.Fprintln(os.Stderr, "Measuring:", gatesName)
	name, err := b.newTrial(ctx)
	if err != nil {
		return err
	}
	tender, err := b.startTender(ctx, name, b.box.Clusters)
	if err != nil {
		return err
	}
	defer tender.Kill()
	for ring, cluster := range b.box.Clusters {
		if err := command(ctx, tender.Tender, "", "label", "sveltoscluster", cluster.Name, fmt.Sprint("ring=", ring)); err != nil {
			return err
		}
	}
	var lags [len(gates)][]time.Duration
	for run := range runs {
		b.awaitCalm()
		measured, err := b.passGates(ctx, tender.Tender, name, fmt.Sprint("run ", run))
		if err != nil {
			return err
		}
		for i, lag := range measured {
			lags[i] = append(lags[i], lag)
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nTO THE NEXT STAGE'S FIRST WRITE\tMEDIAN\tSLOWEST")
	for i, gate := range gates {
		worst := slices.Max(lags[i]).Seconds()
		fmt.Fprintf(table, "%s\t%.3f s\t%.3f s %s\n", gate.name, medianOf(lags[i], time.Duration.Seconds), worst, verdict(worst, gateLimit))
	}
	return table.Flush()
}

// passGates takes one revision through all the gates. It returns for each how long after its opening the next stage was written to.
func (b *bench) passGates(ctx context.Context, tender sandbox.Tender, name, content string) (lags [len(gates)]time.Duration, err error) {
	began := time.Now()
	if err := rollOutWeb(ctx, tender, promotion(gates[0].trigger, gates[1].trigger, gates[2].trigger, ""), name, content); err != nil {
		return lags, err
	}
	promoted := time.Now()
	if err := command(ctx, tender, "", "promote", "web", "--wait"); err != nil {
		return lags, err
	}
	var first [clusterCount]sandbox.Request
	for ring, cluster := range b.box.Clusters {
		requests, err := cluster.Audit.By(name)
		if err != nil {
			return lags, err
		}
		writes := requests.Since(began).Writes()
		if len(writes) == 0 {
			return lags, fmt.Errorf("nothing was written to %s", cluster.Name)
		}
		first[ring] = writes[0]
	}
	for i, opened := range [...]time.Time{first[0].Received, first[1].Received.Add(gateDelay), promoted} {
		lags[i] = first[i+1].Received.Sub(opened)
		if lags[i] < 0 {
			return lags, fmt.Errorf("ring %d was written to %s before its gate opened", i+1, -lags[i])
		}
	}
	return lags, nil
}

// stagedRun is how long content took to reach a whole fleet: the first, and then an edit.
type stagedRun struct{ first, edit time.Duration }

func (b *bench) reportStaged(ctx context.Context, out io.Writer, runs int) error {
	fmt.Fprintln(os.Stderr, "Measuring:", stagedName)
	clusters := max(*stagedClusters, stageCount)
	var plain, staged []stagedRun
	for range min(runs, mostFleetRuns) {
		one, err := b.runStaged(ctx, clusters, profile("web", everywhere, "policyRefs: [{kind: ConfigMap, namespace: default, name: web}]"))
		if err != nil {
			return err
		}
		other, err := b.runStaged(ctx, clusters, promotion(make([]string, stageCount)...))
		if err != nil {
			return err
		}
		plain, staged = append(plain, one), append(staged, other)
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\n%d SIMULATED CLUSTERS\tONE PROFILE\t%d STAGES\tRATIO\n", clusters, stageCount)
	row := func(name string, of func(stagedRun) time.Duration) {
		base, took := medianOf(plain, of).Seconds(), medianOf(staged, of).Seconds()
		fmt.Fprintf(table, "%s\t%.2f s\t%.2f s\t%.2f %s\n", name, base, took, took/base, verdict(took/base, stagedLimit))
	}
	row("The first rollout", func(r stagedRun) time.Duration { return r.first })
	row("An edit of its ConfigMap", func(r stagedRun) time.Duration { return r.edit })
	return table.Flush()
}

// runStaged times a profile or a promotion on a new fleet.
func (b *bench) runStaged(ctx context.Context, clusters int, deployer string) (run stagedRun, err error) {
	err = b.withSimulatedFleet(ctx, shape{clusters: clusters, profiles: 1}, func(f *simulatedFleet) error {
		if err := errors.Join(f.register(ctx), f.dealIntoRings(ctx)); err != nil {
			return err
		}
		for i, elapsed := range []*time.Duration{&run.first, &run.edit} {
			if err := f.awaitQuiet(ctx); err != nil {
				return err
			}
			took, err := timed(func() error { return rollOutWeb(ctx, f.cli, deployer, "addons", fmt.Sprint("text ", i)) })
			if err := errors.Join(err, f.wantUnits(ctx, clusters)); err != nil {
				return err
			}
			*elapsed = took
		}
		return nil
	})
	return run, err
}

// dealIntoRings gives each stage an equal share of the clusters.
func (f *simulatedFleet) dealIntoRings(ctx context.Context) error {
	documents := make([]string, f.clusters)
	for i := range documents {
		documents[i] = fmt.Sprintf(`{"apiVersion":"lib.projectsveltos.io/v1beta1","kind":"SveltosCluster","metadata":{"name":"c%d","labels":{"env":"bench","ring":"%d"}}}`, i, i%stageCount)
	}
	for batch := range slices.Chunk(documents, clustersAtOnce) {
		if err := command(ctx, f.cli, strings.Join(batch, "\n"), "apply", "-f", "-"); err != nil {
			return err
		}
	}
	return nil
}
