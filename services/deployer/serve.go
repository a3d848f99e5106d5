package deployer

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/deployer/internal/relay"
)

// server is a cluster's engine, or the relay to the agent that has the engine.
type server interface {
	Offer(plan []byte, from trace.SpanContext)
	Drain()
	Run(ctx context.Context) (forgotten bool)
	Probe(ctx context.Context) error
	Passes(ctx context.Context) (passed, probed bool)
	Preview(ctx context.Context, request wire.DryRunRequest) ([]contract.Step, error)
}

// served is a cluster that the worker serves, from its claim to its release.
type served struct {
	engine  server
	relayed bool
	stop    context.CancelFunc
	// confirmed says that the stream's leader has given the plan. Until then the worker's own reader may be behind
	// what the cluster's last worker had, and its plans would revive old jobs.
	confirmed bool
	offered   uint64
	draining  bool
	released  chan struct{}
}

// drain lets running work finish, for the grace at most.
func (s *served) drain(grace time.Duration) {
	if !s.draining {
		s.draining = true
		s.engine.Drain()
		time.AfterFunc(grace, s.stop)
	}
}

// serve starts the engine of a cluster whose claim has the given sequence number. The plan may be zero.
func (w *worker) serve(ctx context.Context, cluster api.Key, claimed uint64, record state.Stored, plan bus.Message) {
	serving, stop := context.WithCancel(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	// A cluster that has left pull mode keeps its relay until that has stopped the agent.
	s := &served{relayed: w.plans[cluster].Access.Pull || record.Report != nil && record.Report.Agent != nil, stop: stop, released: make(chan struct{})}
	if s.relayed {
		s.engine = relay.New(w.relays, cluster, record)
	} else {
		s.engine = engine.New(w.shared, cluster, record)
	}
	w.serving[cluster], w.claims[cluster] = s, claim{wire.Claim{Cluster: cluster, Worker: w.id}, claimed}
	w.servedIn[wire.Partition(cluster)]++
	w.markForReview(cluster)
	claims := telemetry.Counter(ctx, "claim_changes_total", "Clusters that this worker has claimed or released.", "event")
	claims.WithLabelValues("claimed").Inc()
	w.engines.Go(func() {
		defer close(s.released)
		defer claims.WithLabelValues("released").Inc()
		err := w.confirmPlan(serving, cluster, s, plan)
		plan = bus.Message{} // The goroutine lasts as long as the claim.
		forgotten := err == nil && s.engine.Run(serving)
		stop()
		// The release follows the last outcome through the same writer, so the next worker finds them all. It is
		// conditional, since a write whose answer was lost is tried again when that worker may have the cluster.
		release := wire.Claim{Cluster: cluster, Gone: forgotten}
		_ = w.writer.Queue(w.claimMessage(ctx, release).Replacing(claimed)).Wait(ctx)
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.claims[cluster].sequence == claimed {
			w.claims[cluster] = claim{release, claimed}
		}
		delete(w.serving, cluster)
		w.servedIn[wire.Partition(cluster)]--
		w.markForReview(cluster)
	})
}

// confirmPlan gives the engine its first plan. It asks the stream's leader for that, unless the plan that it is given will do.
func (w *worker) confirmPlan(ctx context.Context, cluster api.Key, s *served, plan bus.Message) error {
	for ctx.Err() == nil {
		w.mu.Lock()
		// A plan that came meanwhile was not offered, so it must be read too.
		s.confirmed = plan.Sequence != 0 && plan.Sequence >= w.plans[cluster].sequence
		confirmed := s.confirmed
		w.mu.Unlock()
		if confirmed {
			return w.notePlan(plan)
		}
		err := clock.Retry(ctx, w.Log, "read a plan", func() (err error) {
			plan, err = w.bus.Last(ctx, bus.Desired, wire.PlanSubject(w.shard, cluster))
			return err
		})
		if err != nil {
			return err
		}
		if plan.Sequence == 0 {
			w.mu.Lock()
			delete(w.plans, cluster) // It told of a deletion or a move, and has expired.
			w.mu.Unlock()
			s.stop()
		}
	}
	return ctx.Err()
}
