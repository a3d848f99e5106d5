package observe

import (
	"context"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/schedule"
)

// mostAwaited bounds the watches of one unit whose deletions wait.
const mostAwaited = 8

// Deletions has a unit run again when an object changes that its deletions wait for, such as a custom resource with a
// finalizer. It is safe for concurrent use.
type Deletions struct {
	// Interval is how often an object that may not be watched is looked at instead.
	Interval time.Duration
	// Wake must not block.
	Wake func()

	watches sync.WaitGroup
	mu      sync.Mutex
	stops   map[ledger.Key]context.CancelFunc
	changed []ledger.Key
}

// Await watches some objects for a unit, until ctx ends or Stop is called.
func (d *Deletions) Await(ctx context.Context, key ledger.Key, client *kube.Client, objects []*kube.Object) {
	if len(objects) == 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stops == nil {
		d.stops = map[ledger.Key]context.CancelFunc{}
	}
	ctx, d.stops[key] = context.WithCancel(ctx)
	for _, o := range objects[:min(len(objects), mostAwaited)] {
		d.watches.Go(func() {
			if apply.AwaitChange(ctx, client, o) != nil {
				_ = clock.Sleep(ctx, d.Interval)
			}
			d.mu.Lock()
			defer d.mu.Unlock()
			if ctx.Err() == nil {
				d.changed = append(d.changed, key)
				d.Wake()
			}
		})
	}
}

// Stop ends a unit's watches.
func (d *Deletions) Stop(key ledger.Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if stop := d.stops[key]; stop != nil {
		stop()
		delete(d.stops, key)
	}
}

// Update has the schedule reconsider the units whose objects have changed, and ends the watches of units that are gone.
func (d *Deletions) Update(c *schedule.Cluster) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, key := range d.changed {
		c.Reconsider(key)
	}
	d.changed = nil
	for key, stop := range d.stops {
		if _, listed := c.Unit(key); !listed {
			stop()
			delete(d.stops, key)
		}
	}
}

// Wait returns once all watches have ended.
func (d *Deletions) Wait() { d.watches.Wait() }
