package deployer

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// probesAtOnce bounds the probes of one request.
const probesAtOnce = 64

// engineOf returns nil for a cluster that the worker does not serve.
func (w *worker) engineOf(cluster api.Key) server {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.serving[cluster]; s != nil {
		return s.engine
	}
	return nil
}

// serveProbes answers the status service's requests for probes, until ctx ends.
func (w *worker) serveProbes(ctx context.Context) error {
	return bus.Serve(ctx, w.bus, wire.ProbeSubject(w.id), func(ctx context.Context, request wire.ProbeRequest) (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, wire.ProbeTime)
		defer cancel()
		var group errgroup.Group
		group.SetLimit(probesAtOnce)
		for _, cluster := range request.Clusters {
			if e := w.engineOf(cluster); e != nil && ctx.Err() == nil {
				group.Go(func() error { return e.Probe(ctx) })
			}
		}
		return struct{}{}, group.Wait()
	})
}

// serveDryRuns answers the planner's requests for the dry runs of a preview, until ctx ends.
func (w *worker) serveDryRuns(ctx context.Context) error {
	return bus.Serve(ctx, w.bus, wire.DryRunSubject(w.id), func(ctx context.Context, request wire.DryRunRequest) ([]contract.Step, error) {
		e := w.engineOf(request.Plan.Cluster)
		if e == nil {
			return nil, errors.New("the cluster is passing to another worker")
		}
		ctx, cancel := context.WithTimeout(ctx, contract.DryRunTime)
		defer cancel()
		return e.Preview(ctx, request)
	})
}
