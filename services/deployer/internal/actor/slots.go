package actor

import (
	"context"
	"runtime"
	"sync"
)

// slotsPerCluster and slotsPerWorker bound how many Helm actions compute at once, and so the worker's memory.
const slotsPerCluster = 4

func slotsPerWorker() int { return 4 * runtime.GOMAXPROCS(0) }

type slots chan struct{}

func newSlots(n int) slots { return make(slots, n) }

// take waits for a slot. The function that it returns gives the slot back, and may be called again.
func (s slots) take(ctx context.Context) (release func(), err error) {
	select {
	case s <- struct{}{}:
		return sync.OnceFunc(func() { <-s }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
