package deployer

import (
	"context"
	"errors"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// serveTrials answers the planner's requests for dry runs, until ctx ends.
func (w *worker) serveTrials(ctx context.Context) error {
	return bus.Serve(ctx, w.bus, wire.DryRunSubject(w.id), func(ctx context.Context, trial wire.DryRunRequest) ([]contract.Step, error) {
		w.mu.Lock()
		s := w.serving[trial.Plan.Cluster]
		w.mu.Unlock()
		if s == nil {
			return nil, errors.New("the cluster is passing to another worker")
		}
		ctx, cancel := context.WithTimeout(ctx, contract.DryRunTime)
		defer cancel()
		return s.actor.Try(ctx, trial)
	})
}
