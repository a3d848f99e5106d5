package slots

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
)

// Ticket holds the slots of one attempt.
type Ticket struct {
	cluster *Cluster
	// client is the one that the attempt's requests go through. It may be nil.
	client  *kube.Client
	hasHelm bool

	mu       sync.Mutex
	releases []func()
	// releaseCluster and releaseWorker give back the last slot of each that was taken.
	releaseCluster, releaseWorker func()
}

// Ticket returns one that holds no slot yet.
func (c *Cluster) Ticket(client *kube.Client) *Ticket { return &Ticket{cluster: c, client: client} }

// TakeUnit waits for the slots that any work on a unit needs.
func (t *Ticket) TakeUnit(ctx context.Context) error {
	return t.take(ctx, t.cluster.units, t.cluster.worker.units)
}

// TakeHelm waits for the slots that a Helm action needs. Only its first call does anything.
func (t *Ticket) TakeHelm(ctx context.Context) error {
	if t.hasHelm {
		return nil
	}
	t.hasHelm = true
	return t.take(ctx, t.cluster.helm, t.cluster.worker.helm)
}

// take takes a slot of the cluster, and then one of the worker.
func (t *Ticket) take(ctx context.Context, ofCluster slots, ofWorker *pool) error {
	release, err := t.queue(ctx, func(last *jam) (func(), error) { return ofCluster.take(ctx, last) })
	if err != nil {
		return err
	}
	t.releaseCluster = release
	return t.takeOfWorker(ctx, ofWorker)
}

func (t *Ticket) takeOfWorker(ctx context.Context, p *pool) error {
	release, err := t.queue(ctx, func(last *jam) (func(), error) { return p.take(ctx, last, t) })
	if err == nil {
		t.releaseWorker = release
	}
	return err
}

// queue waits for a slot only while the cluster has answered since the last jam. Until it has, the attempt holds nothing
// that other clusters need.
func (t *Ticket) queue(ctx context.Context, take func(last *jam) (release func(), err error)) (release func(), err error) {
	for {
		last := t.cluster.worker.jams.last.Load()
		if !t.cluster.activity().AnsweredSince(last.at) {
			if err := t.awaitProbe(ctx); err != nil {
				return nil, err
			}
			continue
		}
		release, err = take(last)
		if err == nil {
			t.mu.Lock()
			t.releases = append(t.releases, release)
			t.mu.Unlock()
		}
		if !errors.Is(err, errJammed) {
			return release, err
		}
	}
}

// awaitProbe makes way for other clusters meanwhile. A probe that fails cancels the attempt, unless that is a dry run for
// `tender plan`, which gets the error.
func (t *Ticket) awaitProbe(ctx context.Context) error {
	if t.releaseWorker != nil {
		t.releaseWorker()
	}
	t.cluster.yieldTurn()
	answered, err := t.cluster.connection.Probe().Wait(ctx)
	if err == nil && !answered {
		return redact.Errorf("the cluster does not answer")
	}
	return err
}

// Without gives the slots back for the time of a wait. It follows TakeUnit.
func (t *Ticket) Without(ctx context.Context, wait func(context.Context) error) error {
	t.cluster.worker.jams.noteWork(t.cluster.activity().Latency())
	t.releaseWorker()
	t.releaseCluster()
	if err := wait(ctx); err != nil {
		return err
	}
	return t.TakeUnit(ctx)
}

// Release gives all slots back. The attempt may go on without.
func (t *Ticket) Release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.releases) > 0 {
		t.cluster.worker.jams.noteWork(t.cluster.activity().Latency())
	}
	for _, release := range t.releases {
		release()
	}
	t.releases = nil
}

func (t *Ticket) silence(now time.Time) time.Duration {
	if t.client == nil {
		return 0
	}
	return t.client.Activity.Silence(now)
}

// evicted has a silent cluster probed. If it is frozen, the probe ends the attempt sooner than its request would.
func (t *Ticket) evicted() {
	t.cluster.yieldTurn()
	if !t.cluster.activity().AnsweredSince(t.cluster.worker.jams.last.Load().at) {
		t.cluster.connection.Probe()
	}
}
