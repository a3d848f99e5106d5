package roster

import (
	"context"

	"github.com/tenderfleet/tender/internal/telemetry"
)

// leaseEvent is a change of who holds a lease.
type leaseEvent string

const (
	leaseTaken leaseEvent = "taken"
	// leaseLost is counted by the holder, if it lives, and leaseRevoked by the process that saw the lease run out.
	leaseLost    leaseEvent = "lost"
	leaseRevoked leaseEvent = "revoked"
)

func count(ctx context.Context, event leaseEvent) {
	changes := telemetry.Counter(ctx, "lease_changes_total", "Leases that this process has taken, lost, or revoked from a dead worker.", "event")
	// A series that began with its first event would show no increase.
	changes.WithLabelValues(string(leaseLost))
	changes.WithLabelValues(string(leaseRevoked))
	changes.WithLabelValues(string(event)).Inc()
}
