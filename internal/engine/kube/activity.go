package kube

import (
	"sync"
	"time"
)

// Activity follows whether a cluster answers. It is safe for concurrent use.
type Activity struct {
	mu sync.Mutex
	// open counts the requests whose answer is not read to its end. Watches and probes do not count.
	open int
	// opened is when open last rose from zero, and answered when any request was last answered.
	opened, answered time.Time
	latency          time.Duration
}

// begin notes a request, which is open until end is called. End may be called again.
func (p *Activity) begin(now time.Time) (end func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == 0 {
		p.opened = now
	}
	p.open++
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.open--
	})
}

func (p *Activity) answer(sent, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answered, p.latency = now, now.Sub(sent)
}

// Silence is how long requests have been open with no answer to any. It is zero if none is open.
func (p *Activity) Silence(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == 0 {
		return 0
	}
	return min(now.Sub(p.opened), now.Sub(p.answered))
}

// AnsweredSince reports whether an answer has come at the moment or later.
func (p *Activity) AnsweredSince(moment time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.answered.Before(moment)
}

// Latency is how long the last answer took.
func (p *Activity) Latency() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latency
}
