package status

import (
	"context"
	"sync"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// probeSettled has the workers probe the clusters that a wait would otherwise call done on the strength of an old probe.
func (r *replica) probeSettled(ctx context.Context, query contract.ProgressQuery) error {
	var byWorker map[api.WorkerID][]api.Key
	_, err := r.read(ctx, query.Freshness, func() (err error) {
		byWorker, err = r.fleet.Idle(query)
		return err
	})
	ctx, cancel := context.WithTimeout(ctx, wire.ProbeTime)
	defer cancel()
	var asking sync.WaitGroup
	for worker, clusters := range byWorker {
		asking.Go(func() {
			if _, err := bus.Ask[struct{}](ctx, r.bus, wire.ProbeSubject(worker), wire.ProbeRequest{Clusters: clusters}); err != nil {
				r.log.Debug("a worker has not probed its clusters in time", "worker", worker, "error", err)
			}
		})
	}
	asking.Wait()
	return err
}
