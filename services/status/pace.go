package status

import (
	"context"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// After a burst, one tenant's answers hold the fold's lock for only one part in lockShare of the time.
const (
	lockBurst = time.Second
	lockShare = 5
)

// tenantPace keeps each tenant's views from taking the fold's lock from everybody else.
type tenantPace struct {
	mu       sync.Mutex
	byTenant map[api.Tenant]*lockUse
}

// lockUse is what one tenant has had of the lock.
type lockUse struct {
	// last is how long its last answer took. The pace's lock guards it.
	last time.Duration
	// turn is full while one of its questions is answered, and guards next, which is when the next one may be.
	turn chan struct{}
	next time.Time
}

func (p *tenantPace) of(tenant api.Tenant) (use *lockUse, last time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byTenant == nil {
		p.byTenant = map[api.Tenant]*lockUse{}
	}
	if p.byTenant[tenant] == nil {
		p.byTenant[tenant] = &lockUse{turn: make(chan struct{}, 1)}
	}
	return p.byTenant[tenant], p.byTenant[tenant].last
}

// delayPoll slows a tenant that follows a busy fleet to a twentieth of the time, which leaves room for its other questions.
func (p *tenantPace) delayPoll(tenant api.Tenant, freshness contract.Freshness) {
	if tenant.IsZero() || freshness.After == (contract.Position{}) {
		return
	}
	_, last := p.of(tenant)
	time.Sleep(min(20*(last-time.Millisecond), longPoll))
}

// inTurn runs one tenant's answers one at a time, and within its share. Each says how long it held the lock. The platform's run at once.
func (p *tenantPace) inTurn(ctx context.Context, tenant api.Tenant, answer func() (cost time.Duration, err error)) error {
	if tenant.IsZero() {
		_, err := answer()
		return err
	}
	use, _ := p.of(tenant)
	select {
	case use.turn <- struct{}{}:
		defer func() { <-use.turn }()
	case <-ctx.Done():
		return bus.ErrBehind
	}
	if wait := time.Until(use.next); wait > 0 && clock.Sleep(ctx, wait) != nil {
		return bus.ErrBehind
	}
	if rested := time.Now().Add(-lockShare * lockBurst); use.next.Before(rested) {
		use.next = rested
	}
	cost, err := answer()
	use.next = use.next.Add(lockShare * cost)
	p.mu.Lock()
	defer p.mu.Unlock()
	use.last = cost
	return err
}
