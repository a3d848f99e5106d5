package gateway

import (
	"maps"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/pkg/contract"
)

// rates keeps a flood out of the store. Each gateway counts its own requests, and the planner counts those of all gateways.
type rates struct {
	mu       sync.Mutex
	limiters map[contract.Sender]*rate.Limiter
}

// take returns how many of the events the holder may send now, and in how many seconds it may send the rest. If the
// rest is more than one burst, that is the time until a whole burst is allowed.
func (r *rates) take(holder auth.Holder, events int, now time.Time) (allowed, retryAfter int) {
	limit := holder.Rate()
	if limit == 0 {
		return events, 0
	}
	key := signin.RateKey(holder.Name, &holder.TokenSpec)
	r.mu.Lock()
	defer r.mu.Unlock()
	limiter := r.limiters[key]
	if limiter == nil || limiter.Limit() != rate.Limit(limit) {
		limiter = rate.NewLimiter(rate.Limit(limit), limit*limits.BurstSeconds)
		if r.limiters == nil {
			r.limiters = map[contract.Sender]*rate.Limiter{}
		}
		// People and jobs come and go. A limiter that is full again is the same as none.
		maps.DeleteFunc(r.limiters, func(_ contract.Sender, l *rate.Limiter) bool { return l.TokensAt(now) >= float64(l.Burst()) })
		r.limiters[key] = limiter
	}
	allowed = max(0, min(events, int(limiter.TokensAt(now))))
	limiter.AllowN(now, allowed)
	return allowed, min(limits.BurstSeconds, int(math.Ceil(float64(events-allowed)/float64(limit))))
}
