package status

import (
	"context"
	"time"

	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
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

// scrapeLimit is how long each gauge waits for the other replicas. The five that do so fit into Prometheus's usual timeout.
const scrapeLimit = 1500 * time.Millisecond

// observeAnswer reports a gauge of the whole fleet at each scrape, until ctx ends. It reports nothing while a part is missing.
func observeAnswer[Query, Part, Answer any](ctx context.Context, r *replica, q queries.Question[Query, Part, Answer], name, help string, labels []string, read func(telemetry.Report, Answer)) {
	context.AfterFunc(ctx, telemetry.Observe(ctx, name, help, labels, func(report telemetry.Report) {
		ctx, cancel := context.WithTimeout(ctx, scrapeLimit)
		defer cancel()
		_ = withTeam(ctx, r, func(t *team) error {
			// A scrape must not wait for a busy fleet to stand still.
			answer, _, err := gather(ctx, r, t, q, partRequest[Query]{Unassessed: true})
			if err == nil {
				read(report, answer)
			}
			return err
		})
	}))
}

// observe reports the fleet's totals.
func observe(ctx context.Context, r *replica) {
	gauge := func(name, help string, labels []string, read func(telemetry.Report, fold.Tally)) {
		observeAnswer(ctx, r, queries.Tally, name, help, labels, read)
	}
	gauge("units", "Units, by state.", []string{"state"}, func(report telemetry.Report, total fold.Tally) {
		work := total.Work()
		reportEach(report, map[api.State]int{
			api.StatePending: work.Units.Pending, api.StateBlocked: work.Units.Blocked, api.StateProvisioning: work.Units.Provisioning,
			api.StateProvisioned: work.Units.Provisioned, api.StateFailed: work.Units.Failed, api.StateConflict: work.Units.Conflict,
			api.StateRemoving: work.Units.Removing,
		})
	})
	gauge("units_by_health", "Provisioned units, by whether their objects are ready. NotReady includes Missing.", []string{"health"}, func(report telemetry.Report, total fold.Tally) {
		work := total.Work()
		reportEach(report, map[api.HealthState]int{api.HealthReady: work.Health.Ready, api.HealthNotReady: work.Health.NotReady, api.HealthUnknown: work.Health.Unknown})
	})
	gauge("clusters", "Clusters, by phase.", []string{"phase"}, func(report telemetry.Report, total fold.Tally) {
		clusters := total.Clusters()
		reportEach(report, map[contract.Phase]int{
			contract.PhaseReady: clusters.Ready, contract.PhaseNotReady: clusters.NotReady, contract.PhaseProgressing: clusters.Progressing, contract.PhaseFailed: clusters.Failed,
		})
	})
	gauge("agents", "Clusters in pull mode, by the state of their agent.", []string{"state"}, func(report telemetry.Report, total fold.Tally) {
		byState := map[api.AgentState]int{}
		for _, state := range fold.AgentStates {
			byState[state] = total.Get(fold.AgentsIn(state))
		}
		reportEach(report, byState)
	})
	gauge("clusters_unreachable", "Clusters that do not answer.", nil, func(report telemetry.Report, total fold.Tally) {
		clusters := total.Clusters()
		report(float64(clusters.Unreachable))
	})
	observeAnswer(ctx, r, queries.Workers, "backlog_units", "Units that are not done, by shard.", []string{"shard"}, func(report telemetry.Report, workers contract.Workers) {
		backlog := map[api.Shard]int{api.DefaultShard: 0}
		for _, shard := range workers.Shards {
			backlog[shard.Name] = shard.Backlog
		}
		reportEach(report, backlog)
	})
	observePromotions(ctx, r)
	observeFleetSyncs(ctx, r)
}

// observeStored reports a gauge of what look finds. It asks no other replica, since every share has all the stored objects.
func observeStored[Found any](ctx context.Context, r *replica, look func(*fold.Desired) Found, name, help string, labels []string, read func(telemetry.Report, Found)) {
	context.AfterFunc(ctx, telemetry.Observe(ctx, name, help, labels, func(report telemetry.Report) {
		r.mu.Lock()
		h := r.current
		r.mu.Unlock()
		var found Found
		h.locked(func() { found = look(&h.fleet.Desired) })
		read(report, found)
	}))
}

func observeFleetSyncs(ctx context.Context, r *replica) {
	const help = "FleetSyncs, by the reason of their Ready condition."
	observeStored(ctx, r, (*fold.Desired).FleetSyncs, "fleetsyncs", help, []string{"reason"}, func(report telemetry.Report, all []*api.FleetSync) {
		counts := map[string]int{api.ReasonSynced: 0, api.ReasonFetching: 0, api.ReasonSuspended: 0, api.ReasonFetchFailed: 0, api.ReasonCommitRefused: 0}
		for _, sync := range all {
			counts[sync.Ready().Reason]++
		}
		reportEach(report, counts)
	})
}

func observePromotions(ctx context.Context, r *replica) {
	gauge := func(name, help string, labels []string, read func(telemetry.Report, []*fold.Promotion)) {
		observeStored(ctx, r, (*fold.Desired).Promotions, name, help, labels, read)
	}
	gauge("promotions", "Promotions, by the phase of their latest run.", []string{"phase"}, func(report telemetry.Report, all []*fold.Promotion) {
		counts := map[api.RunPhase]int{api.RunProgressing: 0, api.RunCompleted: 0, api.RunHalted: 0, api.RunRollingBack: 0, api.RunRolledBack: 0}
		for _, p := range all {
			counts[p.Run.Phase]++
		}
		reportEach(report, counts)
	})
	labels := []string{"promotion", "stage", "step"}
	gauge("promotion_stage_revision", "The revision that each stage of a promotion has, with its step.", labels, func(report telemetry.Report, all []*fold.Promotion) {
		for _, p := range all {
			for _, stage := range p.Run.Stages {
				report(float64(stage.Revision), p.Object.Name, stage.Name, string(stage.Step))
			}
		}
	})
}

func reportEach[Label ~string](report telemetry.Report, counts map[Label]int) {
	for label, count := range counts {
		report(float64(count), string(label))
	}
}
