package contract

import (
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// SignInProviders names the identity providers at which people sign in with a browser.
type SignInProviders struct {
	Items []string `json:"items"`
}

// SignInStart begins a sign-in with a browser.
type SignInStart struct {
	Provider string `json:"provider"`
	// Return says where the browser takes the code: to the dashboard, to a page that shows it, or to a port of 127.0.0.1.
	// It is dashboard, page or the port's number.
	Return string `json:"return"`
}

// The values of SignInStart.Return that are no port.
const (
	ReturnToDashboard = "dashboard"
	ReturnToPage      = "page"
)

// SignInStarted is all that is known of a sign-in until it is finished. The gateway keeps nothing.
type SignInStarted struct {
	// URL is where to send the browser.
	URL string `json:"url"`
	// State comes back with the code. A code with any other state is of somebody else's sign-in.
	State string `json:"state"`
	// Verifier is a secret, without which the code is of no use.
	Verifier string `json:"verifier"`
}

// SignInFinish asks for a session. It has either Provider, Code and Verifier, or IdentityToken.
type SignInFinish struct {
	Provider      string `json:"provider,omitempty"`
	Code          string `json:"code,omitempty"`
	Verifier      string `json:"verifier,omitempty"`
	IdentityToken string `json:"identityToken,omitempty"`
	// Rule chooses among the rules that match, in place of the first.
	Rule string `json:"rule,omitempty"`
}

// SignedIn is a new session.
type SignedIn struct {
	// Token is used like any other.
	Token   string     `json:"token"`
	Person  string     `json:"person"`
	Rule    string     `json:"rule"`
	Role    api.Role   `json:"role"`
	Tenant  api.Tenant `json:"tenant,omitzero"`
	Expires time.Time  `json:"expires"`
}
