package deployer

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
)

// probesAtOnce bounds the probes of one request.
const probesAtOnce = 64

// serveProbes answers the status service's requests for probes, until ctx ends.
func (w *worker) serveProbes(ctx context.Context) error {
	return bus.Serve(ctx, w.bus, wire.ProbeSubject(w.id), func(ctx context.Context, request wire.ProbeRequest) (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, wire.ProbeTime)
		defer cancel()
		var group errgroup.Group
		group.SetLimit(probesAtOnce)
		for _, cluster := range request.Clusters {
			w.mu.Lock()
			s := w.serving[cluster]
			w.mu.Unlock()
			if s != nil && ctx.Err() == nil {
				group.Go(func() error { return s.actor.Probe(ctx) })
			}
		}
		return struct{}{}, group.Wait()
	})
}
