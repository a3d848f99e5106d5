package engine

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/engine/connection"
	"github.com/tenderfleet/tender/internal/engine/instrument"
	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/engine/query"
	"github.com/tenderfleet/tender/internal/engine/run"
	"github.com/tenderfleet/tender/internal/engine/slots"
	"github.com/tenderfleet/tender/internal/engine/state"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// sleepAfter is how long an engine with nothing to do keeps its plan and record unpacked.
const sleepAfter = time.Second

// Engine serves one cluster, and is its only writer.
type Engine struct {
	shared *Shared
	log    *slog.Logger
	// cluster has the state, the connection, the slots and the watches.
	cluster     run.Cluster
	deletions   observe.Deletions
	answerers   query.Answerers
	instruments *instrument.Cluster

	// offered is the newest plan, until it is adopted.
	offered atomic.Pointer[state.Offer]
	// kubeconfigs are those of the plan in force. Only the goroutine of Run uses them.
	kubeconfigs connection.Kubeconfigs
	// newJobs counts the jobs that plans have given work while the cluster awaits its probe. Only the goroutine of Run uses it.
	newJobs int
	// draining is closed by Drain.
	draining chan struct{}
	// background has the goroutines of attempts and comparisons.
	background sync.WaitGroup
}

// New returns an engine that takes up where a stored record leaves off.
func New(shared *Shared, key api.Key, stored state.Stored) *Engine {
	log := shared.log.With("cluster", key.Path())
	guarded := state.New(key, shared.schedules, stored, shared.hub)
	instruments := shared.instruments.For(key, log)
	connected := connection.New(&shared.connections, guarded, instruments.Meter(), log)
	watches := observe.NewUnits(connected, log, guarded.Wake)
	return &Engine{
		shared: shared, log: log, instruments: instruments, draining: make(chan struct{}),
		deletions: observe.Deletions{Interval: shared.connections.ProbeInterval, Wake: guarded.Wake},
		answerers: query.Answerers{MonitorFor: watches.MonitorFor, State: guarded},
		cluster: run.Cluster{
			Key: key, Content: shared.content, Twins: shared.twins, State: guarded, Connection: connected,
			Slots: shared.slots.For(connected), Watches: watches,
		},
	}
}

// Offer hands over the JSON of the cluster's newest plan, and the span that sent it.
func (e *Engine) Offer(plan []byte, from trace.SpanContext) {
	e.offered.Store(state.NewOffer(plan, from))
	e.cluster.State.Wake()
}

// Drain has Run return once the units that are being written are finished. No other starts. Call it once at most.
func (e *Engine) Drain() {
	e.cluster.State.LockAsleep().Drain()
	e.cluster.State.Unlock()
	close(e.draining)
	e.cluster.State.Wake()
}

// Probe returns once the cluster has been probed, and any rebuild is on disk. It leaves an unreachable cluster alone.
func (e *Engine) Probe(ctx context.Context) error {
	verified := e.cluster.State.LockAsleep().Connection.Verified
	e.cluster.State.Unlock()
	if !verified {
		return nil
	}
	if _, err := e.cluster.Connection.Probe().Wait(ctx); err != nil {
		return err
	}
	return e.cluster.State.Sync(ctx)
}

// Preview adds to each step what a dry run finds.
func (e *Engine) Preview(ctx context.Context, request wire.DryRunRequest) ([]contract.Step, error) {
	return e.cluster.Preview(ctx, request)
}

// Run works until ctx ends, the engine is drained, or the cluster is deleted and so forgotten. When it returns, no
// request to the cluster is under way.
func (e *Engine) Run(ctx context.Context) (forgotten bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer e.close(cancel)
	var passDue, sleepDue <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return false
		case <-sleepDue:
			e.cluster.State.Sleep()
			sleepDue = nil
			continue
		case <-passDue:
		case <-e.cluster.State.Woken():
		}
		if !e.awaitTurn(ctx) {
			return false
		}
		gone, err := e.adoptOffer(ctx)
		if err != nil {
			e.pauseAfter(ctx, err)
		}
		if gone || err != nil {
			return gone
		}

		after := e.pass(ctx)
		if after.drained {
			return false
		}
		if !after.busy {
			e.cluster.Slots.EndTurn()
		}
		passDue, sleepDue = nil, nil
		if !after.next.IsZero() {
			passDue = time.After(time.Until(after.next))
		}
		switch {
		case !after.idle:
		case !after.awaitsProbe && e.cluster.Slots.OthersWait():
			// In a change to a whole fleet, a second's worth of clusters would take much memory.
			e.cluster.State.Sleep()
		default:
			sleepDue = time.After(sleepAfter)
		}
	}
}

func (e *Engine) close(cancel context.CancelFunc) {
	e.cluster.Slots.EndTurn()
	cancel()
	e.background.Wait()
	e.deletions.Wait()
	e.answerers.Close()
	e.cluster.Watches.Close()
	e.cluster.Connection.Close()
	e.instruments.Close()
}

// awaitTurn returns false if the engine is to end instead.
func (e *Engine) awaitTurn(ctx context.Context) bool {
	// A sleeping engine has nothing left to report, so a drain ends it at once.
	if e.drained() && e.cluster.State.Asleep() {
		return false
	}
	demand := slots.Demand{Units: e.newJobs, Begun: !e.cluster.State.Asleep()}
	if e.cluster.Slots.TryTurn(demand) || e.cluster.Slots.AwaitTurn(ctx, e.draining, demand) {
		return true
	}
	// An engine that drains starts nothing, and needs no turn to stop what it has begun.
	return ctx.Err() == nil && !e.drained()
}

func (e *Engine) drained() bool {
	defer e.cluster.State.Unlock()
	return e.cluster.State.LockAsleep().Drained()
}

// pauseAfter waits a while, since the cluster is claimed again as soon as its engine has ended.
func (e *Engine) pauseAfter(ctx context.Context, err error) {
	e.cluster.Slots.EndTurn()
	if ctx.Err() != nil {
		return
	}
	e.log.Error("the cluster cannot be served", "error", err)
	select {
	case <-ctx.Done():
	case <-e.draining:
	case <-time.After(e.shared.connections.ProbeInterval):
	}
}
