package deployer

import (
	"context"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/actor"
)

// flushTimeout is how long a deployer that stops waits for its last outcomes to be stored.
const flushTimeout = 2 * time.Second

// serve always returns an error.
func serve(ctx context.Context, config Config, settings actor.Settings, b *bus.Bus) error {
	withdraw, err := b.Announce(service)
	if err != nil {
		return err
	}
	defer withdraw()
	records, err := loadRecords(ctx, b)
	if err != nil {
		return err
	}
	writer := bus.NewWriter(b, config.Log)
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWriting()
	go writer.Run(writing)
	defer func() {
		flushing, cancel := context.WithTimeout(writing, flushTimeout)
		defer cancel()
		_ = writer.Queue().Wait(flushing)
	}()

	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	shared, actors := actor.NewShared(settings, b, writer, config.Log), map[api.Key]*actor.Actor{}
	offer := func(plan *wire.Plan, m bus.Message) error {
		if a := actors[plan.Cluster]; a != nil && a.Offer(plan, m.Trace()) {
			return nil
		}
		a, err := actor.New(shared, plan.Cluster, records[plan.Cluster])
		if err != nil {
			return err
		}
		delete(records, plan.Cluster)
		actors[plan.Cluster] = a
		a.Offer(plan, m.Trace())
		running.Go(func() { a.Run(ctx) })
		return nil
	}
	type stored struct {
		plan *wire.Plan
		m    bus.Message
	}
	loading := map[api.Key]stored{}
	return b.Follow(ctx, bus.Reader{
		Stream: bus.Desired, Subjects: []string{wire.AllPlans},
		Handle: func(m bus.Message) error {
			return bus.Handle(m, func(plan *wire.Plan) error {
				if loading == nil {
					return offer(plan, m)
				}
				loading[plan.Cluster] = stored{plan, m}
				return nil
			})
		},
		Loaded: func(uint64) {
			for _, s := range loading {
				_ = offer(s.plan, s.m)
			}
			loading = nil
			config.Ready()
		},
	})
}

func loadRecords(ctx context.Context, b *bus.Bus) (map[api.Key]actor.Record, error) {
	records := map[api.Key]actor.Record{}
	_, err := b.Load(ctx, bus.Reader{Stream: bus.Outcomes, Handle: func(m bus.Message) error {
		if m.Type() == wire.TypeReport {
			return bus.Handle(m, func(report *wire.Report) error {
				records[report.Cluster] = actor.Record{Outcomes: records[report.Cluster].Outcomes, Report: report}
				return nil
			})
		}
		return bus.Handle(m, func(o *wire.Outcome) error {
			record := records[o.Cluster]
			if record.Outcomes == nil {
				record.Outcomes = progress.Outcomes{}
			}
			record.Outcomes.Record(o)
			records[o.Cluster] = record
			return nil
		})
	}})
	return records, err
}
