package connect

import (
	"crypto/rand"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"
)

// Names on a NATS server.
const (
	// RootUser is the user of the root token.
	RootUser = "tender"
	// TokenPrefix begins the user of a stored token, and the account to which it is confined, if any.
	TokenPrefix = "token-"
)

var secretForm = regexp.MustCompile(`^tender_[a-z2-7]{26}_([a-z0-9-]+)$`)

// NewSecret makes the text of a token. Its prefix lets scanners find one that has leaked.
func NewSecret(name string) string { return "tender_" + strings.ToLower(rand.Text()[:26]) + "_" + name }

// NameIn is the name that a secret was made for, or "". Anybody can make up such a secret, so the name proves nothing.
func NameIn(secret string) string {
	if parts := secretForm.FindStringSubmatch(secret); parts != nil {
		return parts[1]
	}
	return ""
}

// login sends a secret both as a token and as a password, since a server with accounts takes no tokens.
func login(secret string) []nats.Option {
	user := RootUser
	if name := NameIn(secret); name != "" {
		user = TokenPrefix + name
	}
	return []nats.Option{nats.Token(secret), nats.UserInfo(user, secret)}
}
