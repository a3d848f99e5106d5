package actor

import (
	"context"
	"time"
)

// fewestTurns is how many clusters of a worker may have work that waits for a slot, if its concurrency is low.
const fewestTurns = 128

// turn is a cluster's leave to start work. Without it, a change to a whole fleet would start a goroutine for each unit.
type turn struct{ end func() }

// awaitTurn returns false if the actor is to end instead. It sleeps while it waits.
func (a *Actor) awaitTurn(ctx context.Context, t *turn) bool {
	if t.end != nil {
		return true
	}
	select {
	case a.turns <- struct{}{}:
	default:
		a.mu.Lock()
		a.fallAsleep()
		a.mu.Unlock()
		select {
		case a.turns <- struct{}{}:
		case <-ctx.Done():
			return false
		case <-a.drain:
			// It starts nothing any more, and has only to stop what it has begun.
			return !a.drained()
		}
	}
	release := a.turns.releaser()
	forfeit := time.AfterFunc(busyPatience, release)
	t.end = func() { forfeit.Stop(); release() }
	return true
}

func (t *turn) give() {
	if t.end != nil {
		t.end()
		t.end = nil
	}
}

// isBusy reports whether any run has a slot or waits for one.
func (a *Actor) isBusy() bool {
	for _, r := range a.runs {
		if !r.resting {
			return true
		}
	}
	return false
}
