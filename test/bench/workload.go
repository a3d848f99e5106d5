package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/test/sandbox"
)

// workload is one job, done by Tender and by its baselines.
type workload struct {
	name      string
	baselines []baseline
	// alone runs it on one API server, and not on all.
	alone bool
	// configMaps is how many ConfigMaps a finished run has left in its namespace on each API server.
	configMaps int
	// documents is what Tender is given.
	documents func(namespace string) []string
	// before, if set, readies what the documents refer to. after checks and clears what any contender has left.
	before func(namespace string) error
	after  func(ctx context.Context, cluster *sandbox.Cluster, namespace string) error
	// figures are those that have limits, beside the time.
	figures func(comparison) []figure
}

// baseline is another way to do a workload.
type baseline struct {
	name string
	// limit is how many times the baseline's time Tender may take.
	limit float64
	// prepare readies the work on one API server, as the user of the namespace's name. Only the job is timed.
	prepare func(ctx context.Context, cluster *sandbox.Cluster, namespace string) (job, error)
}

type job func(context.Context) error

// comparing is the section of a workload that measure runs.
func comparing(w workload, measure func(context.Context, workload, int) (comparison, error)) section {
	return section{w.name, true, func(ctx context.Context, out io.Writer, runs int) error {
		fmt.Fprintln(os.Stderr, "Measuring:", w.name)
		result, err := measure(ctx, w, runs)
		if err != nil {
			return err
		}
		return report(out, result)
	}}
}

// pick keeps the sections whose names have one of the comma-separated texts. Each text must find one.
func pick(sections []section, only string) ([]section, error) {
	if only == "" {
		return sections, nil
	}
	picked := map[string]bool{}
	for text := range strings.SplitSeq(only, ",") {
		text, found := strings.TrimSpace(text), false
		for _, s := range sections {
			if text != "" && strings.Contains(s.name, text) {
				picked[s.name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("no workload's name has %q", text)
		}
	}
	return slices.DeleteFunc(sections, func(s section) bool { return !picked[s.name] }), nil
}

func restConfigOf(cluster *sandbox.Cluster, user string) (*rest.Config, error) {
	access, err := cluster.User(user)
	if err != nil {
		return nil, err
	}
	return access.REST()
}
