package signin

import (
	"regexp"
	"strings"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

var sessionName = regexp.MustCompile(`^session-[0-9a-f]{20}$`)

// SessionName makes a session's name of a text that nobody else has.
func SessionName(seed string) contract.Sender {
	return contract.Sender("session-" + wire.Sum([]byte("session\x00" + seed))[:20])
}

// IsSessionName reports whether SessionName may have made a name.
func IsSessionName(name string) bool { return sessionName.MatchString(name) }

// IsIdentityToken tells a JSON Web Token from one of Tender's own by its form.
func IsIdentityToken(secret string) bool {
	return strings.HasPrefix(secret, "ey") && strings.Count(secret, ".") == 2
}

// RateKey is the name under which a token's requests are counted. One person's sessions share it, so a new sign-in gives no new allowance.
func RateKey(name contract.Sender, token *api.TokenSpec) contract.Sender {
	if token == nil || !token.IsSession() {
		return name
	}
	return contract.Sender(token.SignIn.Provider + ":" + token.SignIn.Rule + ":" + token.SignIn.Subject)
}
