package planner

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/derive/sets"
)

// rollCallTravel is what a roll call gets for its way to the workers and back.
const rollCallTravel = 3 * time.Second

// rollCaller makes the roll calls of sets, away from the leader's goroutine.
type rollCaller struct {
	bus     *bus.Bus
	group   *errgroup.Group
	results chan rollCallResult
}

type rollCallResult struct {
	call     sets.RollCall
	presence wire.Presence
}

func newRollCaller(b *bus.Bus, group *errgroup.Group) *rollCaller {
	return &rollCaller{bus: b, group: group, results: make(chan rollCallResult)}
}

// start sends exactly one result for each call, unless ctx ends.
func (r *rollCaller) start(ctx context.Context, calls []sets.RollCall) {
	for _, call := range calls {
		r.group.Go(func() error {
			select {
			case r.results <- rollCallResult{call, r.ask(ctx, call.RollCall)}:
			case <-ctx.Done():
			}
			return nil
		})
	}
}

// ask leaves out the clusters whose worker cannot be found or does not answer. That says nothing of the clusters.
func (r *rollCaller) ask(ctx context.Context, call wire.RollCall) wire.Presence {
	ctx, cancel := context.WithTimeout(ctx, call.Wait+rollCallTravel)
	defer cancel()
	byWorker := map[api.WorkerID][]api.Key{}
	for _, cluster := range call.Clusters {
		claim, _, err := bus.LastOf[wire.Claim](ctx, r.bus, bus.Outcomes, wire.ClaimSubject(cluster))
		if err == nil && claim.Worker != "" {
			byWorker[claim.Worker] = append(byWorker[claim.Worker], cluster)
		}
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	presence := wire.Presence{}
	for worker, clusters := range byWorker {
		asking.Go(func() {
			answer, err := bus.Ask[wire.Presence](ctx, r.bus, wire.RollCallSubject(worker), wire.RollCall{Clusters: clusters, Wait: call.Wait})
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				maps.Copy(presence, *answer)
			}
		})
	}
	asking.Wait()
	return presence
}

func (l *leader) takeRollCall(ctx context.Context, result rollCallResult) error {
	moved := l.core.FailOver(result.call, result.presence, time.Now())
	if moved == nil {
		return nil
	}
	l.Log.WarnContext(ctx, "a set has replaced a cluster that is down", "set", result.call.Set.String(), "change", moved.Number)
	if err := l.commit(ctx, moved); err != nil {
		return err
	}
	return l.settle(ctx)
}
