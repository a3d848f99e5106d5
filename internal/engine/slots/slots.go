// Package slots bounds the work that a worker does at once, and keeps clusters that do not answer from holding up the others.
package slots

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenderfleet/tender/internal/engine/connection"
	"github.com/tenderfleet/tender/internal/engine/kube"
)

// These bound what one cluster is asked at once, and how many Helm actions compute at once, and so the worker's memory.
const (
	unitsPerCluster  = 16
	helmPerCluster   = 4
	helmPerProcessor = 4
)

// Work that has had a worker's slot for this long is waiting for its cluster, and loses the slot.
const (
	unitTimeout = 3 * time.Second
	helmTimeout = time.Second
)

const (
	// fewestTurns is how many clusters of a worker may have a few units queued, however low its concurrency.
	fewestTurns = 128
	// With these weights, even the heaviest turns together can run twice as many units as the worker has slots.
	lightestTurn, heaviestTurn = 4, 4 * unitsPerCluster
	// longestTurn keeps clusters with much to do from holding up the others.
	longestTurn = 30 * time.Second
)

// Worker has the slots that all the clusters of a worker share.
type Worker struct {
	units, helm *pool
	jams        *jams
	turns       *turns
}

// NewWorker returns the slots of a worker that works on so many units at once.
func NewWorker(concurrency int, log *slog.Logger) *Worker {
	jams := newJams(log)
	return &Worker{
		units: newPool(concurrency, unitTimeout, jams), helm: newPool(helmPerProcessor*runtime.GOMAXPROCS(0), helmTimeout, jams),
		jams: jams, turns: &turns{free: lightestTurn * max(fewestTurns, 2*concurrency)},
	}
}

// Cluster has one cluster's shares of the worker's slots, and its turn. A cluster needs a turn to start work. Without
// turns, a change to a whole fleet would start a goroutine for each unit.
type Cluster struct {
	worker      *Worker
	connection  *connection.Connection
	units, helm slots
	// releaseTurn is nil while the cluster has no turn.
	releaseTurn atomic.Pointer[func()]
}

// For returns the shares of the cluster behind a connection.
func (w *Worker) For(c *connection.Connection) *Cluster {
	return &Cluster{worker: w, connection: c, units: make(slots, unitsPerCluster), helm: make(slots, helmPerCluster)}
}

// WithoutTurn returns the same shares for work that needs no turn, and must not give the cluster's away.
func (c *Cluster) WithoutTurn() *Cluster {
	return &Cluster{worker: c.worker, connection: c.connection, units: c.units, helm: c.helm}
}

// Demand is what a cluster needs a turn for.
type Demand struct {
	// Units is about how many it is to start.
	Units int
	// Begun says that its record is unpacked already.
	Begun bool
}

func (d Demand) weight() int { return min(max(d.Units, lightestTurn), heaviestTurn) }

// TryTurn reports whether the cluster has a turn, and takes one if it is free.
func (c *Cluster) TryTurn(demand Demand) bool {
	if c.releaseTurn.Load() != nil {
		return true
	}
	free := c.worker.turns.try(demand.weight(), demand.Begun)
	if free {
		c.beginTurn(demand.weight())
	}
	return free
}

// AwaitTurn waits for a turn, until ctx ends or stop is closed. It reports whether it has got one.
func (c *Cluster) AwaitTurn(ctx context.Context, stop <-chan struct{}, demand Demand) bool {
	granted := c.worker.turns.await(ctx, stop, demand.weight(), demand.Begun)
	if granted {
		c.beginTurn(demand.weight())
	}
	return granted
}

// OthersWait reports whether some cluster waits for a turn.
func (c *Cluster) OthersWait() bool { return c.worker.turns.contended() }

func (c *Cluster) beginTurn(weight int) {
	release := sync.OnceFunc(func() { c.worker.turns.release(weight) })
	limit := time.AfterFunc(longestTurn, release)
	c.releaseTurn.Store(new(func() {
		limit.Stop()
		release()
	}))
}

// yieldTurn lets another cluster have a turn, while this one goes on with what it has to do.
func (c *Cluster) yieldTurn() {
	if release := c.releaseTurn.Load(); release != nil {
		(*release)()
	}
}

// EndTurn may be called without a turn too.
func (c *Cluster) EndTurn() {
	c.yieldTurn()
	c.releaseTurn.Store(nil)
}

// MayStart reports whether the cluster has answered since the worker's last jam. If it has not, it must be probed first.
func (c *Cluster) MayStart() bool {
	c.worker.jams.noteProbe(c.activity().Latency()) // New work follows a probe.
	return c.activity().AnsweredSince(c.worker.jams.last.Load().at)
}

func (c *Cluster) activity() *kube.Activity { return c.connection.Activity() }
