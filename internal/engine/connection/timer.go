package connection

import (
	"context"
	"sync"
	"time"
)

// timer calls a function at a time that can be moved. Meanwhile it needs no goroutine, which counts in a large fleet.
// The zero value is ready, and is safe for concurrent use.
type timer struct {
	mu sync.Mutex
	// cancel drops the pending call, or ends the context of the call that is under way.
	cancel func()
	closed bool
	calls  sync.WaitGroup
}

// set replaces the pending call. It ends the context of a call that is under way.
func (t *timer) set(at time.Time, call func(context.Context)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopLocked()
	if t.closed {
		return
	}
	ctx, end := context.WithCancel(context.Background())
	t.calls.Add(1)
	pending := time.AfterFunc(time.Until(at), func() {
		defer t.calls.Done()
		call(ctx)
	})
	t.cancel = func() {
		end()
		if pending.Stop() {
			t.calls.Done()
		}
	}
}

func (t *timer) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopLocked()
}

func (t *timer) stopLocked() {
	if t.cancel != nil {
		t.cancel()
		t.cancel = nil
	}
}

// close returns once no call is under way. None starts after it.
func (t *timer) close() {
	t.mu.Lock()
	t.closed = true
	t.stopLocked()
	t.mu.Unlock()
	t.calls.Wait()
}
