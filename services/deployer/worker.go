package deployer

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/engine"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/internal/roster"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/relay"
)

// flushTimeout is how long a worker that stops waits for its last messages to be stored.
const flushTimeout = 3 * time.Second

// worker is a deployer's work under one lease.
type worker struct {
	Config
	id      api.WorkerID
	shard   api.Shard
	bus     *bus.Bus
	writer  *bus.Writer
	shared  *engine.Shared
	relays  *relay.Shared
	wake    chan struct{}
	engines sync.WaitGroup

	mu       sync.Mutex
	draining bool
	// restored is the change of the restore that plans came by, and planned the last change whose plans have all been read.
	restored, planned api.ChangeNumber
	roster            map[api.WorkerID]wire.Worker
	hasRoster         bool
	owners            roster.Placement
	// reading has the partitions whose plans and claims are read, and is nil at first. loading counts their readers
	// that have yet to catch up. Nothing is claimed before they have.
	reading *wire.PartitionSet
	loading int
	// doubtful has the partitions in which a claim was written with no answer. It may be stored at any later time, and
	// must then be seen and released.
	doubtful wire.PartitionSet
	// servedIn counts the served clusters of each partition.
	servedIn [wire.Partitions]int
	claims   map[api.Key]claim
	plans    map[api.Key]planHead
	serving  map[api.Key]*served
	// toReview holds the clusters that may have to be claimed or given up.
	toReview map[api.Key]bool
}

// work joins, and serves until stop ends or the lease is lost. It always returns an error.
func work(stop context.Context, config Config, b *bus.Bus, self wire.Worker) error {
	if err := store.Verify(stop, b); err != nil {
		return err
	}
	lease, err := roster.Join(stop, b, self)
	if err != nil {
		return err
	}
	w := &worker{
		Config: config, id: self.ID, shard: self.Shard, bus: b, writer: bus.NewWriter(b, config.Log, wire.FenceSubject(self.ID)), wake: make(chan struct{}, 1),
		roster: map[api.WorkerID]wire.Worker{}, claims: map[api.Key]claim{}, plans: map[api.Key]planHead{},
		serving: map[api.Key]*served{}, toReview: map[api.Key]bool{},
	}
	stage := rehearsal.StageOf(stop)
	settings := engine.Settings{
		ProbeInterval: config.ProbeInterval, RetryBase: config.RetryBase, AllowExec: config.AllowExec, Concurrency: config.Concurrency,
		ReadOnly: stage.ReadOnly, Transport: stage.Clusters,
	}
	h := hub{b, w.writer, store.NewPlans(b)}
	w.shared = engine.NewShared(stop, settings, h, lease, config.Log)
	w.relays = relay.NewShared(relay.Settings{
		Conn: config.Conn, Hub: h, Lease: lease, Log: config.Log, AllowExec: config.AllowExec,
		Silence: relay.SilenceFor(config.ProbeInterval), Absence: min(config.ProbeInterval, time.Minute), Trust: relay.DefaultTrust,
	})
	defer w.shared.Close()
	defer telemetry.Observe(stop, "clusters_served", "Clusters that this worker holds the claim of.", nil, func(report telemetry.Report) {
		w.mu.Lock()
		defer w.mu.Unlock()
		report(float64(len(w.serving)))
	})()
	config.Log.Info("the worker has joined", "worker", self.ID, "shard", self.Shard)

	// The work outlives stop, for as long as the handover takes.
	group, ctx := errgroup.WithContext(context.WithoutCancel(stop))
	group.Go(func() error { return lease.Keep(ctx) })
	group.Go(func() error { return w.writer.Run(ctx) })
	group.Go(func() error { return roster.Reap(ctx, b, config.Log) })
	group.Go(func() error { return w.followRoster(ctx) })
	group.Go(func() error { return w.keepClaims(ctx) })
	group.Go(func() error { return w.serveDryRuns(ctx) })
	group.Go(func() error { return w.serveProbes(ctx) })
	group.Go(func() error { return w.serveRollCalls(ctx) })
	group.Go(func() error {
		select {
		case <-ctx.Done():
		case <-stop.Done():
			w.drain(ctx, self, lease)
		}
		return context.Canceled
	})
	err = group.Wait()
	w.engines.Wait()
	if errors.Is(err, bus.ErrOvertaken) {
		err = roster.ErrLost
	}
	// If this fails, the lease runs out, or the seat's next worker does it.
	_ = roster.Retire(context.WithoutCancel(stop), b, self)
	return err
}

// drain returns once every cluster is handed over, or cannot be.
func (w *worker) drain(ctx context.Context, self wire.Worker, lease *roster.Lease) {
	w.mu.Lock()
	w.draining, self.Draining = true, true
	w.writer.Queue(roster.Entry(ctx, w.bus, self))
	w.spread()
	var ends []chan struct{}
	for _, s := range w.serving {
		s.drain(w.Grace)
		ends = append(ends, s.released)
	}
	w.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, w.Grace+flushTimeout)
	defer cancel()
	for len(ends) > 0 && lease.Fresh() && ctx.Err() == nil {
		select {
		case <-ends[0]:
			ends = ends[1:]
		case <-ctx.Done():
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func (w *worker) wakeUp() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
