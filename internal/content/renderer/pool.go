package renderer

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/tenderfleet/tender/internal/limits"
)

// Allowance is what one job may use.
type Allowance struct {
	Memory int
	// Time is processor time.
	Time time.Duration
}

// Limits are the bounds of a pool. Sizes are in bytes.
type Limits struct {
	// A job that passes Light needs one of the HeavySlots to go on, and one that passes Heavy fails.
	Light, Heavy           Allowance
	LightSlots, HeavySlots int
	Stack, Output, Answers int
	// Wait bounds a job by the clock, without its time in the queue.
	Wait time.Duration
	// Idle is how long a child stays without a job.
	Idle time.Duration
}

// DefaultLimits are those of docs/limits.md.
func DefaultLimits() Limits {
	return Limits{
		Light:      Allowance{limits.LightRenderMemory, limits.LightRenderTime},
		Heavy:      Allowance{limits.RenderMemory, limits.RenderTime},
		LightSlots: min(max(2, runtime.GOMAXPROCS(0)), limits.LightRenders), HeavySlots: limits.HeavyRenders,
		Stack: limits.RenderStack, Output: limits.RenderOutput, Answers: limits.LookupBytes,
		Wait: limits.RenderWait, Idle: 30 * time.Second,
	}
}

// Pool starts children as they are needed, and ends those that are idle. It is safe for concurrent use.
type Pool struct {
	limits Limits
	// failures has the inputs that passed a limit lately, so that a fleet does not run the same one again on each cluster.
	failures *lru.Cache

	mu    sync.Mutex
	queue *queue
	// idle has the child that was used last at its end.
	idle []*process
}

const rememberedFailures = 256

// NewPool starts no child yet. A pool needs no closing.
func NewPool(limits Limits) *Pool {
	return &Pool{limits: limits, failures: lru.New(rememberedFailures), queue: newQueue(limits.LightSlots, limits.HeavySlots)}
}

// await returns once the ticket has a slot. It calls delayed if the ticket's code is suspect.
func (p *Pool) await(ctx context.Context, t *ticket, delayed func()) error {
	p.mu.Lock()
	p.queue.join(t)
	for {
		hasSlot, suspect := t.lane != noLane, p.queue.weightOf(t.code).suspect()
		p.mu.Unlock()
		if suspect {
			delayed()
		}
		if hasSlot {
			return nil
		}
		select {
		case <-t.wake:
		case <-ctx.Done():
			p.leave(t)
			return ctx.Err()
		}
		p.mu.Lock()
	}
}

func (p *Pool) leave(t *ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue.leave(t)
}

func (p *Pool) weigh(t *ticket, w weight) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue.weigh(t.code, w)
}

func (p *Pool) outgrow(t *ticket) (goesOn, suspect bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queue.outgrow(t), p.queue.weightOf(t.code).suspect()
}

func (p *Pool) contested(t *ticket) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queue.contested(t.lane)
}

// take returns an idle child, or a new one.
func (p *Pool) take() (*process, error) {
	for child := p.takeIdle(); child != nil; child = p.takeIdle() {
		if !child.ended() {
			return child, nil
		}
	}
	child, err := startProcess()
	if err != nil {
		return nil, fmt.Errorf("start a process to render in: %w", err)
	}
	return child, nil
}

func (p *Pool) takeIdle() *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	child := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	child.idleTimer.Stop()
	return child
}

// keep makes a child idle.
func (p *Pool) keep(child *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, child)
	child.idleTimer = time.AfterFunc(p.limits.Idle, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if slices.Contains(p.idle, child) {
			p.idle = without(p.idle, child)
			child.kill()
		}
	})
}
