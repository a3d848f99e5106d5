package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const classifyName = "classifier"

// gpuClassifier matches every simulated cluster, each of which has one Node with this label.
const gpuClassifier = `apiVersion: lib.projectsveltos.io/v1beta1
kind: Classifier
metadata: {name: has-gpu}
spec:
  classifierLabels: [{key: hardware, value: gpu}]
  deployedResourceConstraint:
    resourceSelectors:
    - {group: "", version: v1, kind: Node, labelFilters: [{key: accelerator, operation: Equal, value: gpu}]}
`

type classifyRun struct {
	labelling, processor, bare time.Duration
	peakMiB                    int
}

// classify times a classifier from its apply until every cluster of a deployed fleet has its label.
func (f *simulatedFleet) classify(ctx context.Context) (run classifyRun, err error) {
	if _, err := f.rollOut(ctx); err != nil {
		return run, err
	}
	if err := f.awaitQuiet(ctx); err != nil {
		return run, err
	}
	used := f.processorTime()
	run.labelling, err = timed(func() error { return command(ctx, f.cli, gpuClassifier, "apply", "-f", "-", "--wait", "--timeout=30m") })
	run.processor, run.peakMiB = f.processorTime()-used, peakMiB(f.server.PID())
	if err != nil {
		return run, err
	}
	labelled, err := f.client.List(ctx, contract.ListQuery{Kind: api.KindCluster, Selector: "hardware=gpu", Limit: 1})
	if err == nil && labelled.Total != f.clusters {
		err = fmt.Errorf("%d clusters have the label, and not %d", labelled.Total, f.clusters)
	}
	_, _, unprofiled := f.vitals(ctx, "classify")
	return run, errors.Join(err, unprofiled)
}

func (b *bench) reportClassify(ctx context.Context, out io.Writer, count int) error {
	s := shape{clusters: *scaleClusters, profiles: 50}
	runs := make([]classifyRun, min(count, mostFleetRuns))
	for i := range runs {
		err := b.withSimulatedFleet(ctx, s, func(f *simulatedFleet) (err error) {
			runs[i], err = f.classify(ctx)
			return err
		})
		if err != nil {
			return err
		}
		if runs[i].bare, _, err = b.moveBare(ctx, s.clusters); err != nil {
			return err
		}
	}
	labelling := medianOf(runs, func(run classifyRun) time.Duration { return run.labelling })
	bare := medianOf(runs, func(run classifyRun) time.Duration { return run.bare })
	processor := medianOf(runs, func(run classifyRun) time.Duration { return run.processor })
	_, err := fmt.Fprintf(out, "A classifier labels %s in %.2f s, which is %.2f of bare JetStream's %.2f s (goal: 0.25). Processor time: %.2f s. Peak memory: %d MiB.\n\n",
		s, labelling.Seconds(), labelling.Seconds()/bare.Seconds(), bare.Seconds(), processor.Seconds(), medianOf(runs, func(run classifyRun) int { return run.peakMiB }))
	return err
}
