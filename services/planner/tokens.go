package planner

import (
	"context"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/planner/internal/core"
)

// nameGuest puts the token in place of the guest account from which an event came. An account goes to no other token
// while it has events waiting, so the record is still as it was when the event was sent.
func (l *leader) nameGuest(ctx context.Context, r *core.Request) error {
	n, isGuest := wire.GuestOf(r.Sender)
	if !isGuest {
		return nil
	}
	guest, err := auth.GuestAt(ctx, l.bus, n)
	if err != nil || guest.Token == "" {
		return err
	}
	r.Sender = guest.Token
	if token := l.core.TokenOf(guest.Token); token != nil && token.SHA256 == guest.SHA256 {
		r.Token = token
	}
	return nil
}
