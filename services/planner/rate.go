package planner

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// rates holds each token to its rate, by the times at which its events were stored. So a backlog is no flood.
type rates map[contract.Sender]*allowance

type allowance struct{ events, refusals *rate.Limiter }

// allow reports whether an event is within its token's rate, and whether it gets a verdict at all. A verdict for each
// event of a flood would push out the verdicts by which other senders' repeats are known.
func (r rates) allow(sender contract.Sender, token *api.TokenSpec, stored time.Time) (withinRate, answered bool) {
	if token == nil || token.Rate() == 0 {
		delete(r, sender)
		return true, true
	}
	limit, burst := rate.Limit(token.Rate()), token.Rate()*limits.BurstSeconds
	a := r[sender]
	if a == nil || a.events.Limit() != limit {
		a = &allowance{rate.NewLimiter(limit, burst), rate.NewLimiter(limit, burst)}
		r[sender] = a
	}
	withinRate = a.events.AllowN(stored, 1)
	return withinRate, withinRate || a.refusals.AllowN(stored, 1)
}
