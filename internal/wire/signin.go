package wire

import (
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// The events that only a gateway sends. It takes neither from a client.
const (
	TypeSignIn  contract.Type = "dev.tender.session.open.v1"
	TypeSignOut contract.Type = "dev.tender.session.close.v1"
)

// SignIn asks for a session for somebody whom a provider has vouched for. The planner takes its rights from the stored rule.
type SignIn struct {
	api.SignIn
	Session contract.Sender `json:"session"`
	SHA256  string          `json:"sha256"`
	Expires time.Time       `json:"expires"`
}

// SignOut ends a session at its holder's wish.
type SignOut struct {
	Session contract.Sender `json:"session"`
}
