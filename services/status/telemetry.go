package status

import (
	"context"

	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

// foldSpans starts a span for each outcome whose worker has asked for that.
func foldSpans(ctx context.Context, segment *wire.Segment) (spans []telemetry.Span) {
	for i := range segment.Entries {
		if traceparent := segment.Entries[i].Trace; traceparent != "" {
			_, span := telemetry.Step(telemetry.Continue(ctx, telemetry.Parse(traceparent, "")), "fold")
			spans = append(spans, span)
		}
	}
	return spans
}

// observe reports the fleet's totals at each scrape, until ctx ends.
func observe(ctx context.Context, r *replica) {
	gauge := func(name, help string, labels []string, read func(telemetry.Report)) {
		context.AfterFunc(ctx, telemetry.Observe(ctx, name, help, labels, func(report telemetry.Report) {
			// The totals lag by one assessment at most, and a scrape must not wait for a busy fleet to stand still.
			r.mu.Lock()
			defer r.mu.Unlock()
			read(report)
		}))
	}
	gauge("units", "Units, by state.", []string{"state"}, func(report telemetry.Report) {
		work := r.fleet.Totals.Tally.Work()
		reportEach(report, map[api.State]int{
			api.StatePending: work.Units.Pending, api.StateBlocked: work.Units.Blocked, api.StateProvisioning: work.Units.Provisioning,
			api.StateProvisioned: work.Units.Provisioned, api.StateFailed: work.Units.Failed, api.StateConflict: work.Units.Conflict,
			api.StateRemoving: work.Units.Removing,
		})
	})
	gauge("units_by_health", "Provisioned units, by whether their objects are ready. NotReady includes Missing.", []string{"health"}, func(report telemetry.Report) {
		work := r.fleet.Totals.Tally.Work()
		reportEach(report, map[api.HealthState]int{api.HealthReady: work.Health.Ready, api.HealthNotReady: work.Health.NotReady, api.HealthUnknown: work.Health.Unknown})
	})
	gauge("clusters", "Clusters, by phase.", []string{"phase"}, func(report telemetry.Report) {
		clusters := r.fleet.Totals.Tally.Clusters()
		reportEach(report, map[contract.Phase]int{
			contract.PhaseReady: clusters.Ready, contract.PhaseNotReady: clusters.NotReady, contract.PhaseProgressing: clusters.Progressing, contract.PhaseFailed: clusters.Failed,
		})
	})
	gauge("clusters_unreachable", "Clusters that do not answer.", nil, func(report telemetry.Report) {
		clusters := r.fleet.Totals.Tally.Clusters()
		report(float64(clusters.Unreachable))
	})
	gauge("backlog_units", "Units that are not done, by shard.", []string{"shard"}, func(report telemetry.Report) {
		backlog := map[api.Shard]int{api.DefaultShard: 0}
		workers, _ := queries.Workers(r.fleet, contract.WorkersQuery{}) // It has no way to fail.
		for _, shard := range workers.Shards {
			backlog[shard.Name] = shard.Backlog
		}
		reportEach(report, backlog)
	})
}

func reportEach[Label ~string](report telemetry.Report, counts map[Label]int) {
	for label, count := range counts {
		report(float64(count), string(label))
	}
}
