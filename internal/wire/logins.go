package wire

import (
	"strconv"
	"strings"
	"time"

	"github.com/tenderfleet/tender/pkg/contract"
)

// The subjects of the Logins stream.
const (
	AllLogins     = "tender.login.>"
	UsesSubject   = "tender.login.uses"
	GuestsSubject = "tender.login.guests"
)

// The types of their messages.
const (
	TypeUses   contract.Type = "dev.tender.login.uses.v1"
	TypeGuests contract.Type = "dev.tender.login.guests.v1"
)

// Uses has the last use of each token.
type Uses struct {
	Items map[contract.Sender]Use `json:"items,omitempty"`
}

// Use is when a secret was shown. A token that is replaced has a new secret, and so no use yet.
type Use struct {
	SHA256 string    `json:"sha256"`
	Time   time.Time `json:"time"`
}

// GuestNumber names one of the guest accounts of an external NATS, from 1.
type GuestNumber int

// Guests says which token has each guest account. The account with the number 1 is the first item.
type Guests struct {
	Items []Guest `json:"items,omitempty"`
}

// Guest is the token that has a guest account.
type Guest struct {
	Token  contract.Sender `json:"token"`
	SHA256 string          `json:"sha256"`
	// Ended is when the token was first seen to be revoked, replaced or expired.
	Ended time.Time `json:"ended,omitzero"`
}

// Of returns the zero value for an account that no token has had.
func (g Guests) Of(n GuestNumber) Guest {
	if n < 1 || int(n) > len(g.Items) {
		return Guest{}
	}
	return g.Items[n-1]
}

// Sender stands for the account in the subjects of its events and questions. No token can have such a name.
func (n GuestNumber) Sender() contract.Sender { return contract.Sender("_" + strconv.Itoa(int(n))) }

// GuestOf undoes GuestNumber.Sender.
func GuestOf(sender contract.Sender) (n GuestNumber, isGuest bool) {
	digits, marked := strings.CutPrefix(string(sender), "_")
	number, err := strconv.Atoi(digits)
	return GuestNumber(number), marked && err == nil
}
