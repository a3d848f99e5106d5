// Package actor runs the work of one cluster: it holds the cluster's plan, record and client, and is its only writer.
package actor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/drift"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
	"github.com/tenderfleet/tender/services/deployer/internal/ledger"
	"github.com/tenderfleet/tender/services/deployer/internal/work"
)

// Settings are the operator's choices.
type Settings struct {
	ProbeInterval, RetryBase time.Duration
	Concurrency              int
	AllowExec                []string
	ReadOnly                 bool
}

// Shared is what all the actors of one worker have in common.
type Shared struct {
	Settings
	bus       *bus.Bus
	writer    *bus.Writer
	logger    *slog.Logger
	content   *work.Content
	revisions *bus.Cache[*wire.Revision]
	lease     Lease
	// busy bounds the units that are worked on, and computing the Helm actions among them.
	busy, computing slots
	fleetMeters     meters
	ownTraces       *rate.Limiter
	managementWatch managementWatch
}

// Lease is the worker's right to send requests to its clusters.
type Lease interface {
	Fresh() bool
	// Permit returns nil once the lease is fresh.
	Permit(context.Context) error
}

// NewShared returns the common parts. The caller runs the writer, and calls Close once the actors have ended.
func NewShared(ctx context.Context, settings Settings, b *bus.Bus, writer *bus.Writer, lease Lease, log *slog.Logger) *Shared {
	return &Shared{
		Settings: settings, bus: b, writer: writer, logger: log, content: work.NewContent(b),
		revisions: bus.NewCache(b, 16<<20, bus.JSON[wire.Revision]), lease: lease,
		busy: newSlots(settings.Concurrency), computing: newSlots(helmPerWorker()),
		fleetMeters: newMeters(ctx), ownTraces: rate.NewLimiter(ownTracesPerSecond, ownTracesAtOnce),
	}
}

// Record is what the store holds of a cluster from earlier work.
type Record struct {
	Outcomes progress.Outcomes
	Report   *wire.Report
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
	// background holds every goroutine that the actor starts.
	background sync.WaitGroup

	// mu guards the rest. Messages are queued under it, so the store sees the record change in the order that it did.
	mu       sync.Mutex
	offered  *offer
	draining bool
	adopted
	management
	link

	outcomes progress.Outcomes
	report   wire.Report
	reported wire.Digest
	stored   bus.Receipt

	// pairs and units are the assessment. It is stale once the record or the plan has changed.
	pairs []progress.Pair
	units map[ledger.Key]standing
	stale bool

	// granted holds the slots of maxUpdate that wait for a probe.
	granted map[api.Key]wire.PlanVersion

	// rollouts holds the jobs that have not been done since they got their work.
	rollouts map[api.Key]*rollout

	runs   map[ledger.Key]*run
	memory map[ledger.Key]*memory
	// rendered holds what units that are not done turned out to want, under the plan in force.
	rendered map[renderKey]*ledger.Wants
	// epoch moves on whenever a conflict or a held removal may have come to an end.
	epoch uint64
}

type offer struct {
	plan  *wire.Plan
	trace trace.SpanContext
}

// standing is a unit with its pair.
type standing struct {
	pair *progress.Pair
	*progress.Unit
}

// New returns an actor that takes up where the record leaves off.
func New(shared *Shared, key api.Key, record Record) (*Actor, error) {
	a := &Actor{
		Shared: shared, key: key, log: shared.logger.With("cluster", key.Path()), wake: make(chan struct{}, 1),
		ownBusy: newSlots(unitsPerCluster), ownComputing: newSlots(helmPerCluster),
		outcomes: record.Outcomes, runs: map[ledger.Key]*run{}, memory: map[ledger.Key]*memory{}, epoch: 1,
	}
	if a.outcomes == nil {
		a.outcomes = progress.Outcomes{}
	}
	if record.Report != nil {
		a.report, a.reported = *record.Report, wire.DigestOf(*record.Report)
	}
	var err error
	a.client, err = kube.New(a.lease.Permit, a.doubtConnection)
	a.meters = shared.fleetMeters.of(key)
	a.client.ReadOnly, a.client.Meter = a.ReadOnly, a.meters.forRequests()
	a.monitor = drift.New(a.client, a.log)
	a.observer = a.monitor.Observer(a.poke)
	return a, err
}

// Offer hands over the cluster's newest plan.
func (a *Actor) Offer(plan *wire.Plan, from trace.SpanContext) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.offered = &offer{plan, from}
	a.poke()
}

// Drain has Run return once the units that are being written are finished. No other starts.
func (a *Actor) Drain() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.draining = true
	a.poke()
}

func (a *Actor) drained() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.draining && len(a.runs) == 0
}

func (a *Actor) poke() {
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
	for {
		select {
		case <-ctx.Done():
			return false
		case <-a.wake:
		case <-timer.C:
		}
		if gone, err := a.takeOffer(ctx); gone || err != nil {
			return gone
		}
		if next := a.step(ctx, time.Now()); !next.IsZero() {
			timer.Reset(time.Until(next))
		}
		if a.drained() {
			return false
		}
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
