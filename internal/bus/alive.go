package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/wire"
)

// Presence is what asking for the active replica of a service shows.
type Presence int

// The presences.
const (
	// Absent means that no connected process claims to be active, as after a kill.
	Absent Presence = iota + 1
	// Silent means that the question went unanswered: the process is frozen, or the asker is cut off.
	Silent
	// Present means that it answered.
	Present
)

// Presence asks for the active replica of a service.
func (b *Bus) Presence(ctx context.Context, service string) Presence {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	switch _, err := b.conn.RequestWithContext(ctx, wire.AliveSubject(service), nil); {
	case err == nil:
		return Present
	case errors.Is(err, nats.ErrNoResponders):
		return Absent
	}
	return Silent
}

// Announce answers Presence for the service, until withdraw is called.
func (b *Bus) Announce(service string) (withdraw func(), err error) {
	sub, err := b.conn.Subscribe(wire.AliveSubject(service), func(m *nats.Msg) { _ = m.Respond(nil) })
	if err != nil {
		return nil, fmt.Errorf("announce the %s: %w", service, err)
	}
	withdraw = func() { _ = sub.Unsubscribe() }
	if err := b.conn.Flush(); err != nil {
		// The subscription would come back with the connection, and answer for a replica that does nothing.
		withdraw()
		return nil, fmt.Errorf("announce the %s: %w", service, err)
	}
	return withdraw, nil
}
