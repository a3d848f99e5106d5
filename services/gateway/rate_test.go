package gateway

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestARateAllowsABurstAndThenItsPace(t *testing.T) {
	var r rates
	ci := auth.Holder{Name: "ci", TokenSpec: api.TokenSpec{Role: api.RolePublisher, EventsPerSecond: 2}}
	admin := auth.Holder{TokenSpec: api.TokenSpec{Role: api.RoleAdmin}}
	began := time.Now()
	for i, step := range []struct {
		holder                              auth.Holder
		second, events, allowed, retryAfter int
	}{
		{ci, 0, 25, 20, 3},
		{ci, 0, 1, 0, 1},
		{admin, 0, 5000, 5000, 0},
		{ci, 3, 5, 5, 0},
		{ci, 100, 1000, 20, 10},
	} {
		allowed, retryAfter := r.take(step.holder, step.events, began.Add(time.Duration(step.second)*time.Second))
		if allowed != step.allowed || retryAfter != step.retryAfter {
			t.Errorf("step %d: %d now and more in %d s, want %d and %d", i, allowed, retryAfter, step.allowed, step.retryAfter)
		}
	}
}

func TestOnlyRatesThatStillCountAreKept(t *testing.T) {
	var r rates
	now := time.Now()
	busy, idle, late := auth.Holder{Name: "busy"}, auth.Holder{Name: "idle"}, auth.Holder{Name: "late"}
	r.take(busy, 1_000_000, now)
	r.take(idle, 1, now)
	r.take(late, 1, now.Add(time.Second))
	if len(r.limiters) != 2 || r.limiters["busy"] == nil || r.limiters["late"] == nil {
		t.Errorf("the limiters are %v", r.limiters)
	}
}
