package slots

import (
	"container/list"
	"context"
	"sync"
)

// turns lets only so many clusters have work queued at once. A turn weighs as much as its cluster has units to start, within
// bounds. So the work in flight stays small enough for the processor's caches, however many units each cluster has.
type turns struct {
	mu   sync.Mutex
	free int
	// begun has the clusters that have unpacked their records, as for a probe. They go before the others, or each
	// would be packed and unpacked again.
	begun, others list.List
}

// turnRequest waits in one of the queues.
type turnRequest struct {
	weight  int
	granted chan struct{}
}

// try takes a turn only if nobody is passed over for it.
func (t *turns) try(weight int, begun bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.free < weight || t.begun.Len() > 0 || !begun && t.others.Len() > 0 {
		return false
	}
	t.free -= weight
	return true
}

// await reports whether it has got a turn before ctx ended or stop was closed.
func (t *turns) await(ctx context.Context, stop <-chan struct{}, weight int, begun bool) bool {
	queue := &t.others
	if begun {
		queue = &t.begun
	}
	request := turnRequest{weight, make(chan struct{})}
	t.mu.Lock()
	waiting := queue.PushBack(request)
	t.grant()
	t.mu.Unlock()
	select {
	case <-request.granted:
		return true
	case <-ctx.Done():
	case <-stop:
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case <-request.granted:
		t.free += weight
	default:
		queue.Remove(waiting)
	}
	t.grant()
	return false
}

func (t *turns) release(weight int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.free += weight
	t.grant()
}

// grant goes strictly in order, so that light turns cannot starve a heavy one.
func (t *turns) grant() {
	for _, queue := range [...]*list.List{&t.begun, &t.others} {
		for queue.Len() > 0 {
			request := queue.Front().Value.(turnRequest)
			if t.free < request.weight {
				return
			}
			t.free -= request.weight
			queue.Remove(queue.Front())
			close(request.granted)
		}
	}
}

func (t *turns) contended() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.begun.Len()+t.others.Len() > 0
}
