package migration

import (
	"context"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// convertPlans has like clusters share their jobs. The plans keep their versions, so they are no new work.
func (m *migration) convertPlans(ctx context.Context) error {
	// A cluster that has moved has a plan under each shard. Only the later is written again, so that it stays the later.
	plans := map[api.Key]*wire.Plan{}
	var pool wire.JobPool
	last, err := m.loadEarlier(ctx, bus.Reader{Stream: bus.Desired, Subjects: []string{wire.AllPlans}, Handle: func(message bus.Message) error {
		return bus.Handle(message, func(plan *wire.Plan) error {
			plan.Jobs = pool.Share(plan.Jobs, slices.Clip)
			plans[plan.Cluster] = plan
			// A plan under a shard that it does not name is all that is left of a move which was cut short.
			if plan.List != "" || plan.Gone || message.Subject != wire.PlanSubject(plan.Shard, plan.Cluster) {
				delete(plans, plan.Cluster)
			}
			return nil
		})
	}})
	if err != nil {
		return err
	}
	var writer wire.PlanWriter
	var done int
	for some := range slices.Chunk(slices.SortedFunc(maps.Keys(plans), api.Key.Compare), messagesAtOnce) {
		var messages []bus.Message
		lists := map[api.Digest][]byte{}
		for _, cluster := range some {
			plan := plans[cluster]
			if body, list := writer.Write(plan); list != nil {
				lists[plan.List] = list
				messages = append(messages, bus.ComposeJSON(ctx, m.bus, wire.PlanSubject(plan.Shard, cluster), wire.TypePlan, body))
			}
		}
		if err := m.bus.PutBlobs(ctx, slices.Collect(maps.Values(lists))...); err != nil {
			return err
		}
		if last, err = m.bus.Append(ctx, last, messages...); err != nil {
			return err
		}
		done += len(some)
		m.logProgress("write plans", uint64(done), uint64(len(plans)-done))
	}
	return nil
}
