// Package roster keeps track of which workers are alive, through leases.
package roster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
)

const (
	renewInterval = time.Second
	// leaseLife counts from when a renewal was sent. Others count from when they saw the renewal, and add margin.
	leaseLife = 4 * time.Second
	margin    = 500 * time.Millisecond
	// checkInterval paces the checks of a lease that may have run out.
	checkInterval = 250 * time.Millisecond
)

// ErrLost says that a lease was revoked, or lost with the store's memory.
var ErrLost = errors.New("the lease is lost")

// Lease is the right to act under a name, for as long as it is renewed.
type Lease struct {
	bus          *bus.Bus
	name, holder string
	sequence     uint64

	mu   sync.Mutex
	sent time.Time
	// renewed is closed at the next renewal.
	renewed chan struct{}
}

// take starts a lease in place of the message with the given sequence number.
func take(ctx context.Context, b *bus.Bus, name, holder string, replacing uint64) (*Lease, error) {
	l := &Lease{bus: b, name: name, holder: holder, sequence: replacing, renewed: make(chan struct{})}
	if err := l.renew(ctx); err != nil {
		return l, err
	}
	count(ctx, leaseTaken)
	return l, nil
}

func (l *Lease) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leaseLife/2)
	defer cancel()
	sent := time.Now()
	sequence, err := l.bus.Swap(ctx, leaseMessage(ctx, l.bus, l.name, l.holder).Replacing(l.sequence))
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.renewed)
	l.renewed = make(chan struct{})
	l.sequence, l.sent = sequence, sent
	return nil
}

func leaseMessage(ctx context.Context, b *bus.Bus, name, holder string) bus.Message {
	// The TTL drops a lease that nobody ends, such as that of a worker which died while it joined.
	return bus.Compose(ctx, b, wire.LeaseSubject(name), wire.TypeLease, wire.Lease{Holder: holder}).WithTTL()
}

// Keep renews the lease until ctx ends or it returns ErrLost. While the store does not answer, it goes on trying.
func (l *Lease) Keep(ctx context.Context) error {
	pause := renewInterval
	for {
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
		pause = renewInterval
		if l.renew(ctx) == nil {
			continue
		}
		pause = checkInterval
		stored, sequence, err := bus.LastOf[wire.Lease](ctx, l.bus, bus.Leases, wire.LeaseSubject(l.name))
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound) && !l.bus.Clustered():
			count(ctx, leaseLost)
			return ErrLost
		case err != nil:
		case stored.Holder != l.holder:
			count(ctx, leaseLost)
			return ErrLost
		default:
			l.sequence = sequence // A renewal was stored, and its answer was lost.
		}
	}
}

// Fresh reports whether nobody else can have taken the lease over. The wall clock is asked too, since the monotonic
// one stands still while a machine sleeps.
func (l *Lease) Fresh() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.sent) < leaseLife && time.Since(l.sent.Round(0)) < leaseLife
}

// Permit returns nil once the lease is fresh.
func (l *Lease) Permit(ctx context.Context) error {
	for {
		l.mu.Lock()
		renewed := l.renewed
		l.mu.Unlock()
		if l.Fresh() {
			return nil
		}
		select {
		case <-renewed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// leaseWatch watches somebody else's lease. It needs no common clock: a renewal is sent before it is seen.
type leaseWatch struct {
	sequence uint64
	since    time.Time
}

// check reads a lease, and reports whether it has not been renewed for longer than it lasts. A store that does not
// answer starts the count again, so that an outage does not cost every worker its lease.
func (w *leaseWatch) check(ctx context.Context, b *bus.Bus, name string) (lease wire.Lease, lapsed bool, err error) {
	asked := time.Now()
	lease, sequence, err := bus.LastOf[wire.Lease](ctx, b, bus.Leases, wire.LeaseSubject(name))
	if err != nil {
		*w = leaseWatch{}
		return lease, false, err
	}
	if w.since.IsZero() || w.sequence != sequence {
		*w = leaseWatch{sequence, time.Now()}
	}
	return lease, asked.Sub(w.since) > leaseLife+margin, nil
}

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
