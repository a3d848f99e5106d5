package planner

import (
	"context"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// workerNews is one piece of news from the workers: a report, or the roster.
type workerNews struct {
	report *wire.Report
	roster roster
}

// roster has the shard of each worker that is not known to be gone.
type roster map[api.WorkerID]api.Shard

func (r roster) served() map[api.Shard]bool {
	served := map[api.Shard]bool{}
	for _, shard := range r {
		served[shard] = true
	}
	return served
}

// attendanceTime is how long a worker has to show that it is there. A dead one costs no wait, and only a frozen one all of it.
const attendanceTime = 2 * time.Second

// attends reports whether all the workers of some shards answer now. The last worker to die stays in the roster, since
// only another can retire it.
func (r roster) attends(ctx context.Context, b *bus.Bus, shards map[api.Shard]bool) bool {
	ctx, cancel := context.WithTimeout(ctx, attendanceTime)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for worker, shard := range r {
		if shards[shard] {
			group.Go(func() error {
				_, err := bus.Ask[wire.Presence](ctx, b, wire.RollCallSubject(worker), wire.RollCall{})
				return err
			})
		}
	}
	return group.Wait() == nil
}

// followWorkers passes the workers' news on in the order in which it was stored, until ctx ends.
func followWorkers(ctx context.Context, b *bus.Bus, to chan<- workerNews) error {
	send := func(news workerNews) {
		select {
		case to <- news:
		case <-ctx.Done():
		}
	}
	workers := roster{}
	var sent roster
	sendRoster := func() {
		if sent == nil || !maps.Equal(sent, workers) {
			sent = maps.Clone(workers)
			send(workerNews{roster: sent})
		}
	}
	return b.Follow(ctx, bus.Reader{
		Stream: bus.Outcomes, Subjects: []string{wire.AllReports, wire.AllWorkers}, Loaded: func(uint64) { sendRoster() },
		Handle: func(m bus.Message) error {
			if m.Type() == wire.TypeReport {
				return bus.Handle(m, func(report *wire.Report) error { send(workerNews{report: report}); return nil })
			}
			return bus.Handle(m, func(worker *wire.Worker) error {
				delete(workers, worker.ID)
				if !worker.Gone {
					workers[worker.ID] = worker.Shard
				}
				if sent != nil {
					sendRoster()
				}
				return nil
			})
		},
	})
}
