package planner

import (
	"context"
	"maps"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// workerNews is one piece of news from the workers: a report, or which shards are served.
type workerNews struct {
	report *wire.Report
	served map[api.Shard]bool
}

// followWorkers passes the workers' news on in the order in which it was stored, until ctx ends.
func followWorkers(ctx context.Context, b *bus.Bus, to chan<- workerNews) error {
	send := func(news workerNews) {
		select {
		case to <- news:
		case <-ctx.Done():
		}
	}
	workers := map[api.WorkerID]api.Shard{}
	var sent map[api.Shard]bool
	sendServed := func() {
		served := map[api.Shard]bool{}
		for _, shard := range workers {
			served[shard] = true
		}
		if sent == nil || !maps.Equal(sent, served) {
			sent = served
			send(workerNews{served: served})
		}
	}
	return b.Follow(ctx, bus.Reader{
		Stream: bus.Outcomes, Subjects: []string{wire.AllReports, wire.AllWorkers}, Loaded: func(uint64) { sendServed() },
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
					sendServed()
				}
				return nil
			})
		},
	})
}
