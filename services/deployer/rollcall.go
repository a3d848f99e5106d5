package deployer

import (
	"context"
	"sync"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
)

// serveRollCalls answers the planner's roll calls, until ctx ends.
func (w *worker) serveRollCalls(ctx context.Context) error {
	return bus.Serve(ctx, w.bus, wire.RollCallSubject(w.id), func(ctx context.Context, call wire.RollCall) (wire.Presence, error) {
		limited, cancel := context.WithTimeout(ctx, call.Wait)
		defer cancel()
		var mu sync.Mutex
		var probes sync.WaitGroup
		presence := wire.Presence{}
		for _, cluster := range call.Clusters {
			e := w.engineOf(cluster)
			if e == nil {
				continue
			}
			probes.Go(func() {
				passed, probed := e.Passes(limited)
				mu.Lock()
				defer mu.Unlock()
				// An engine that has stopped meanwhile has left its probe unfinished, which is no fault of the cluster's.
				if probed && w.engineOf(cluster) == e {
					presence[cluster] = passed
				}
			})
		}
		probes.Wait()
		return presence, ctx.Err()
	})
}
