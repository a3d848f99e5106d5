package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
)

// guestRest is how long an account stays empty after its token has ended. That covers a login that was under way, and
// the sweep after it.
const guestRest = 2 * sweepInterval

var errNoGuestAccount = fmt.Errorf("all %d guest accounts are taken; use the gateway, or revoke a token that has used NATS, whose account is free %d minutes after your next try",
	limits.GuestAccounts, int(guestRest.Minutes()))

// Guests is the Accounts of an external NATS. A callout cannot make an account, and only an account can move a client's
// subjects and keep its inbox to itself. So the configuration has numbered accounts, and a token gets one at its first login.
type Guests struct{ Keyring *Keyring }

func guestAccount(n wire.GuestNumber) string { return "guest-" + strconv.Itoa(int(n)) }

// GuestAt reads which token has a guest account. Its secret's sum must still be the token's.
func GuestAt(ctx context.Context, b *bus.Bus, n wire.GuestNumber) (wire.Guest, error) {
	guests, _, err := bus.LastOf[wire.Guests](ctx, b, bus.Logins, wire.GuestsSubject)
	return guests.Of(n), err
}

// Place implements Accounts.
func (g Guests) Place(ctx context.Context, holder Holder) (string, error) {
	for {
		n, err := g.place(ctx, wire.Guest{Token: holder.Name, SHA256: holder.SHA256})
		if !errors.Is(err, bus.ErrOvertaken) {
			return guestAccount(n), err
		}
	}
}

func (g Guests) place(ctx context.Context, guest wire.Guest) (wire.GuestNumber, error) {
	b := g.Keyring.bus
	old, sequence, err := bus.LastOf[wire.Guests](ctx, b, bus.Logins, wire.GuestsSubject)
	if at := slices.Index(old.Items, guest); err != nil || at >= 0 {
		return wire.GuestNumber(at + 1), err
	}
	// Read the tokens after the guests, so that a guest who has just come is not taken for one who has ended.
	tokens, err := g.Keyring.Stored(ctx)
	if err != nil {
		return 0, err
	}
	now := time.Now().UTC()
	next := markEnded(old, tokens, now)
	n, err := g.firstWithoutEvents(ctx, vacant(next, limits.GuestAccounts, now))
	switch {
	case err != nil:
		return 0, err
	case int(n) > len(next.Items):
		next.Items = append(next.Items, guest)
	case n > 0:
		next.Items[n-1] = guest
	}
	// With no account to give, the marks are still stored: they start the rest.
	if !slices.Equal(next.Items, old.Items) {
		_, err = b.Swap(ctx, bus.Compose(ctx, b, wire.GuestsSubject, wire.TypeGuests, next).Replacing(sequence))
	}
	if err == nil && n == 0 {
		err = errNoGuestAccount
	}
	return n, err
}

// firstWithoutEvents passes over an account whose events still wait, since they would count as the next token's.
func (g Guests) firstWithoutEvents(ctx context.Context, accounts []wire.GuestNumber) (wire.GuestNumber, error) {
	for _, n := range accounts {
		waiting, err := g.Keyring.bus.Last(ctx, bus.Events, wire.SentBy(n.Sender(), ">"))
		if err != nil || waiting.Sequence == 0 {
			return n, err
		}
	}
	return 0, nil
}

func markEnded(old wire.Guests, tokens wire.Tokens, now time.Time) wire.Guests {
	next := wire.Guests{Items: slices.Clone(old.Items)}
	for i, guest := range next.Items {
		token := tokens.Items[guest.Token]
		if guest.Ended.IsZero() && (token.SHA256 != guest.SHA256 || token.CheckExpiry(now) != nil) {
			next.Items[i].Ended = now
		}
	}
	return next
}

// vacant lists the accounts that may be given: first one that was never used, and then those that have rested longest.
func vacant(guests wire.Guests, accounts int, now time.Time) (numbers []wire.GuestNumber) {
	for i, guest := range guests.Items {
		if !guest.Ended.IsZero() && now.Sub(guest.Ended) >= guestRest {
			numbers = append(numbers, wire.GuestNumber(i+1))
		}
	}
	slices.SortStableFunc(numbers, func(a, b wire.GuestNumber) int { return guests.Of(a).Ended.Compare(guests.Of(b).Ended) })
	if len(guests.Items) < accounts {
		numbers = slices.Insert(numbers, 0, wire.GuestNumber(len(guests.Items)+1))
	}
	return numbers
}
