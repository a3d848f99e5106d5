package slots

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// slots bounds how many do something at once.
type slots chan struct{}

// errJammed sends work out of a queue, so that its cluster can show that it answers.
var errJammed = errors.New("the worker's slots are held by clusters that do not answer")

// take waits for a slot until the next jam. The function that it returns gives the slot back, and may be called again.
func (s slots) take(ctx context.Context, last *jam) (release func(), err error) {
	// A free slot needs no look at the channels that all of the worker's attempts share.
	select {
	case s <- struct{}{}:
		return s.releaser(), nil
	default:
	}
	select {
	case s <- struct{}{}:
		return s.releaser(), nil
	case <-last.superseded:
		return nil, errJammed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s slots) releaser() func() {
	var released atomic.Bool
	return func() {
		if !released.Swap(true) {
			<-s
		}
	}
}

// holder is work that has a slot of a pool.
type holder interface {
	// silence is how long it has waited for any answer from its cluster, or zero.
	silence(now time.Time) time.Duration
	// evicted tells it that it has lost the slot. It goes on without.
	evicted()
}

// pool is slots that all of a worker's clusters share. It takes them back from work that waits for its cluster:
// from one holder after the timeout, and from all of them at a jam.
type pool struct {
	slots   slots
	timeout time.Duration
	jams    *jams

	mu sync.Mutex
	// holders has the function that gives each one's slot back.
	holders map[holder]func()
	queued  int
	// watching says that a look for a jam is due.
	watching bool
}

func newPool(size int, timeout time.Duration, jams *jams) *pool {
	return &pool{slots: make(slots, size), timeout: timeout, jams: jams, holders: map[holder]func(){}}
}

// take is slots.take for a holder that may be evicted.
func (p *pool) take(ctx context.Context, last *jam, h holder) (release func(), err error) {
	p.enqueue()
	free, err := p.slots.take(ctx, last)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queued--
	if err != nil {
		return nil, err
	}
	leave := sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.holders, h)
		free()
	})
	overdue := time.AfterFunc(p.timeout, func() {
		leave()
		h.evicted()
	})
	release = func() {
		overdue.Stop()
		leave()
	}
	p.holders[h] = release
	return release, nil
}

func (p *pool) enqueue() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queued++
	if !p.watching {
		p.watching = true
		time.AfterFunc(0, p.watch)
	}
}

// watch looks for a jam for as long as work is queued.
func (p *pool) watch() {
	for h, release := range p.jammed(time.Now()) {
		release()
		h.evicted()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watching = p.queued > 0
	if p.watching {
		time.AfterFunc(shortestStall/5, p.watch)
	}
}

// jammed declares a jam if there is one, and then returns the holders.
func (p *pool) jammed(now time.Time) map[holder]func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queued == 0 || len(p.holders) < cap(p.slots) {
		return nil
	}
	stall := p.jams.stall(now)
	for h := range p.holders {
		// Silence counts only up to the timeout. So once the stall has doubled past that, a streak of jams ends.
		if min(h.silence(now), p.timeout) < stall {
			return nil
		}
	}
	p.jams.declare(now)
	return maps.Clone(p.holders)
}
