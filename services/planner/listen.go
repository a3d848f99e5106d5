package planner

import (
	"context"
	"maps"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// hearsay is one piece of news from the workers: a report, or which shards are served.
type hearsay struct {
	report *wire.Report
	served map[api.Shard]bool
}

// listen passes the workers' news on in the order in which it was stored, until ctx ends.
func listen(ctx context.Context, b *bus.Bus, to chan<- hearsay) error {
	tell := func(news hearsay) {
		select {
		case to <- news:
		case <-ctx.Done():
		}
	}
	workers := map[api.WorkerID]api.Shard{}
	var told map[api.Shard]bool
	tellServed := func() {
		served := map[api.Shard]bool{}
		for _, shard := range workers {
			served[shard] = true
		}
		if told == nil || !maps.Equal(told, served) {
			told = served
			tell(hearsay{served: served})
		}
	}
	return b.Follow(ctx, bus.Reader{
		Stream: bus.Outcomes, Subjects: []string{wire.AllReports, wire.AllWorkers}, Loaded: func(uint64) { tellServed() },
		Handle: func(m bus.Message) error {
			if m.Type() == wire.TypeReport {
				return bus.Handle(m, func(report *wire.Report) error { tell(hearsay{report: report}); return nil })
			}
			return bus.Handle(m, func(worker *wire.Worker) error {
				delete(workers, worker.ID)
				if !worker.Gone {
					workers[worker.ID] = worker.Shard
				}
				if told != nil {
					tellServed()
				}
				return nil
			})
		},
	})
}
