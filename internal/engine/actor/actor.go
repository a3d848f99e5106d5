// Package actor runs the work of one cluster: it holds the cluster's plan, record and client, and is its only writer.
package actor

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
	"k8s.io/utils/lru"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/engine/drift"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/work"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Settings are the operator's choices.
type Settings struct {
	ProbeInterval, RetryBase time.Duration
	Concurrency              int
	AllowExec                []string
	ReadOnly                 bool
	Transport                http.RoundTripper
}

// Shared is what all the actors of one worker have in common.
type Shared struct {
	Settings
	bus       *bus.Bus
	writer    *bus.Writer
	logger    *slog.Logger
	content   *work.Content
	revisions *blob.Cache[*wire.Revision]
	plans     wire.PlanReader
	lease     Lease
	// busy bounds the units that are worked on, and computing the Helm actions among them.
	busy, computing *pool
	jams            *jams
	turns           slots
	fleetMeters     meters
	ownTraces       *rate.Limiter
	managementWatch managementWatch
	// twinWants has what each twin wants whose plan is carried out.
	twinWants *lru.Cache
}

// Lease is the worker's right to send requests to its clusters.
type Lease interface {
	Fresh() bool
	// Permit returns nil once the lease is fresh.
	Permit(context.Context) error
}

// NewShared returns the common parts. The caller runs the writer, and calls Close once the actors have ended.
func NewShared(ctx context.Context, settings Settings, b *bus.Bus, writer *bus.Writer, lease Lease, log *slog.Logger) *Shared {
	jams := newJams(log)
	return &Shared{
		Settings: settings, bus: b, writer: writer, logger: log, content: work.NewContent(b),
		revisions: blob.NewCache(b, 16<<20, wire.Decode[wire.Revision]), lease: lease,
		busy: newPool(settings.Concurrency, busyPatience, jams), computing: newPool(helmPerWorker(), computingPatience, jams),
		jams: jams, turns: newSlots(max(fewestTurns, 2*settings.Concurrency)),
		twinWants:   lru.New(settledTwins),
		fleetMeters: newMeters(ctx), ownTraces: rate.NewLimiter(ownTracesPerSecond, ownTracesAtOnce),
	}
}

// Actor serves one cluster.
type Actor struct {
	*Shared
	key      api.Key
	log      *slog.Logger
	client   *kube.Client
	monitor  *drift.Monitor
	observer *drift.Observer
	meters   meters
	// ownBusy and ownComputing are the cluster's shares of the worker's slots.
	ownBusy, ownComputing slots
	wake                  chan struct{}
	// roused says that a wake is for more than the connection, and drain is closed by Drain.
	roused atomic.Bool
	drain  chan struct{}
	turn   turn
	// callProbe has the cluster probed now. A double, which sends no probes, has that of its actor.
	callProbe func() *probeCall
	// sighted says that a watch has news.
	sighted atomic.Bool
	// background holds every goroutine that the actor starts.
	background sync.WaitGroup

	// mu guards the rest. Messages are queued under it, so the store sees the record change in the order that it did.
	mu       sync.Mutex
	offered  *offer
	draining bool
	adopted
	management
	link
	sleep

	// called is set while work waits for a probe.
	called *probeCall

	outcomes progress.Outcomes
	report   wire.Report
	reported wire.Report
	stored   bus.Receipt

	assessment
	surveying surveying

	// granted holds the slots of maxUpdate that wait for a probe.
	granted map[api.Key]wire.PlanVersion

	// twinPlans is set for a trial, and has the blobs of the plans that twins would get.
	twinPlans map[api.Key]api.Digest
	// rollouts holds the jobs that have not been done since they got their work.
	rollouts map[api.Key]*rollout

	runs   map[ledger.Key]*run
	memory map[ledger.Key]*memory
	// rendered holds what units that are not done turned out to want, under the plan in force.
	rendered map[renderKey]*ledger.Wants
	// doubting says that some of them may be in doubt.
	doubting bool
	// epoch moves on whenever a conflict or a held removal may have come to an end.
	epoch uint64
	// stepped is the epoch at the last step. watching says that it left watches, and traced that a job has a span.
	stepped          uint64
	watching, traced bool
}

type offer struct {
	plan  packed
	trace trace.SpanContext
}

// New returns an actor that takes up where the record leaves off.
func New(shared *Shared, key api.Key, record Record) (*Actor, error) {
	a := &Actor{
		Shared: shared, key: key, log: shared.logger.With("cluster", key.Path()), wake: make(chan struct{}, 1), drain: make(chan struct{}),
		ownBusy: newSlots(unitsPerCluster), ownComputing: newSlots(helmPerCluster),
		sleep: sleep{asleep: true, packedOutcomes: record.outcomes()}, runs: map[ledger.Key]*run{}, memory: map[ledger.Key]*memory{}, epoch: 1,
	}
	if record.Report != nil {
		a.report = *record.Report
		a.noteReported()
	}
	a.callProbe = func() *probeCall {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.probeNow()
	}
	var err error
	a.client, err = kube.New(a.lease.Permit, a.doubtConnection)
	a.meters = shared.fleetMeters.of(key)
	a.client.ReadOnly, a.client.Meter, a.client.Transport = a.ReadOnly, a.meters.forRequests(), a.Transport
	a.monitor = drift.New(a.client, a.log)
	a.observer = a.monitor.Observer(a.sight)
	return a, err
}

// Offer hands over the JSON of the cluster's newest plan.
func (a *Actor) Offer(plan []byte, from trace.SpanContext) {
	offered := &offer{pack(plan), from}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.offered = offered
	a.poke()
}

// Drain has Run return once the units that are being written are finished. No other starts.
func (a *Actor) Drain() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.draining {
		a.draining = true
		close(a.drain)
	}
	a.poke()
}

func (a *Actor) drained() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.draining && len(a.runs) == 0
}

func (a *Actor) poke() {
	a.roused.Store(true)
	a.nudge()
}

func (a *Actor) sight() {
	a.sighted.Store(true)
	a.poke()
}

// nudge is poke for news that concerns only the connection.
func (a *Actor) nudge() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// Run works until ctx ends, the actor is drained, or the cluster is deleted and so forgotten. When it returns, no
// request to the cluster is under way.
func (a *Actor) Run(ctx context.Context) (forgotten bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer a.fleetMeters.forget(a.key)
	defer a.closeRollouts()
	defer a.client.Close()
	defer a.closeManagement()
	defer a.monitor.Wait()
	defer a.observer.Watch(nil)
	defer a.background.Wait()
	defer cancel()
	timer := time.NewTimer(0)
	defer timer.Stop()
	defer a.turn.end()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-a.wake:
		case <-timer.C:
		}
		next, dozing := a.doze(ctx, time.Now())
		if !dozing {
			if a.drainedAsleep() || !a.awaitTurn(ctx) {
				return false
			}
			a.roused.Store(false)
			if gone, err := a.takeOffer(ctx); gone || err != nil {
				a.complain(ctx, err)
				return gone
			}
			var busy bool
			next, busy = a.step(ctx, time.Now())
			if !busy {
				a.turn.end()
			}
		}
		if !next.IsZero() {
			timer.Reset(time.Until(next))
		}
		if a.drained() {
			return false
		}
	}
}

func (a *Actor) drainedAsleep() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.draining && a.asleep
}

// complain waits a while, since the cluster is claimed again as soon as its actor has ended.
func (a *Actor) complain(ctx context.Context, err error) {
	a.turn.end()
	if err == nil || ctx.Err() != nil {
		return
	}
	a.log.Error("the cluster cannot be served", "error", err)
	select {
	case <-ctx.Done():
	case <-a.drain:
	case <-time.After(a.ProbeInterval):
	}
}

// alarm is the earliest time at which something is due.
type alarm struct{ now, next time.Time }

// due reports whether a time has come, and else sets the alarm for it.
func (al *alarm) due(at time.Time) bool {
	if !at.After(al.now) {
		return true
	}
	if al.next.IsZero() || at.Before(al.next) {
		al.next = at
	}
	return false
}
