package actor

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// fewestTurns is how many clusters of a worker may have work that waits for a slot, if its concurrency is low.
	fewestTurns = 128
	// longestTurn keeps clusters with much to do from holding up the others.
	longestTurn = 30 * time.Second
)

// turn is a cluster's leave to start work. Without it, a change to a whole fleet would start a goroutine for each unit.
type turn struct {
	// release is nil while the cluster has none.
	release atomic.Pointer[func()]
}

// awaitTurn returns false if the actor is to end instead. It sleeps while it waits.
func (a *Actor) awaitTurn(ctx context.Context) bool {
	if a.turn.release.Load() != nil {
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
	limit := time.AfterFunc(longestTurn, release)
	a.turn.release.Store(new(func() { limit.Stop(); release() }))
	return true
}

// forfeit lets another cluster have a turn, while this one goes on with what it has to do.
func (t *turn) forfeit() {
	if release := t.release.Load(); release != nil {
		(*release)()
	}
}

func (t *turn) end() {
	t.forfeit()
	t.release.Store(nil)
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
