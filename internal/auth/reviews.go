package auth

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/contract"
)

// ErrTooManyReviews is the refusal of a plan that Reviews does not allow.
var ErrTooManyReviews = bus.Refusal(fmt.Sprintf("a reviewer's token may ask for %d plans a minute, and %d at a time; try again later",
	limits.ReviewsPerMinute, limits.OpenReviews))

// Reviews counts the plans of each reviewer's token. The zero value is ready, and safe for concurrent use.
type Reviews struct {
	mu     sync.Mutex
	tokens map[contract.Sender]*reviewCount
}

type reviewCount struct {
	rate *rate.Limiter
	open int
}

// Begin reports whether a token may have one more plan. If so, the caller calls end once that is answered.
func (r *Reviews) Begin(token contract.Sender, now time.Time) (end func(), allowed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tokens == nil {
		r.tokens = map[contract.Sender]*reviewCount{}
	}
	count := r.tokens[token]
	if count == nil {
		// Sessions come and go. A count that is at rest is the same as none.
		maps.DeleteFunc(r.tokens, func(_ contract.Sender, c *reviewCount) bool {
			return c.open == 0 && c.rate.TokensAt(now) >= limits.ReviewsPerMinute
		})
		count = &reviewCount{rate: rate.NewLimiter(rate.Every(time.Minute/limits.ReviewsPerMinute), limits.ReviewsPerMinute)}
		r.tokens[token] = count
	}
	if count.open == limits.OpenReviews || !count.rate.AllowN(now, 1) {
		return nil, false
	}
	count.open++
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		count.open--
	}, true
}
