package agents

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

// leastCost is what any operation counts for, so that one rate bounds both bytes and messages.
const leastCost = limits.AgentBytesPerSecond / limits.AgentMessagesPerSecond

// seats has the limits of each cluster whose agent has logged in. The zero value is ready.
type seats struct {
	mu        sync.Mutex
	byCluster map[api.Key]*seat
}

// seat is shared by a cluster's connections, and outlasts them, so that neither more nor new ones get a higher rate.
type seat struct {
	rate *rate.Limiter
	// open ends each connection, oldest first.
	open []*context.CancelFunc
}

// take ends the oldest connection of a cluster that has too many. That is mostly one whose other end is long gone.
func (s *seats) take(cluster api.Key, end context.CancelFunc) (taken *seat, leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byCluster == nil {
		s.byCluster = map[api.Key]*seat{}
	}
	if taken = s.byCluster[cluster]; taken == nil {
		taken = &seat{rate: rate.NewLimiter(limits.AgentBytesPerSecond, limits.AgentBytesPerSecond)}
		s.byCluster[cluster] = taken
	}
	if len(taken.open) == limits.AgentConnections {
		(*taken.open[0])()
		taken.open = taken.open[1:]
	}
	taken.open = append(taken.open, &end)
	return taken, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		taken.open = slices.DeleteFunc(taken.open, func(other *context.CancelFunc) bool { return other == &end })
	}
}

// wait holds an agent back, and drops nothing.
func (s *seat) wait(ctx context.Context, size int) error {
	return s.rate.WaitN(ctx, max(size, leastCost))
}
