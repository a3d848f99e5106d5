package auth

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// bcryptReads is how much of a password bcrypt reads. The random part of a secret lies within it.
const bcryptReads = 72

// AccountConfig writes a token's Account for the accounts block of a NATS server's configuration. home is the name of
// Tender's own account there.
func AccountConfig(secret string, role api.Role, home string) (string, error) {
	name := connect.NameIn(secret)
	switch {
	case name == "":
		return "", errors.New("this is no secret that `tender token create` has printed")
	case !role.OnlyReads() && role != api.RolePublisher:
		return "", errors.New("the role must be viewer, reviewer or publisher; an admin logs in as a user of Tender's own account")
	}
	// A secret is too random to guess, so a costly hash would only slow each login.
	password, err := bcrypt.GenerateFromPassword([]byte(secret[:min(len(secret), bcryptReads)]), bcrypt.MinCost)
	if err != nil {
		return "", err
	}
	account := AccountOf(contract.Sender(name), role)
	var text strings.Builder
	fmt.Fprintf(&text, "%q {\n  users: [{\n    user: %q\n    password: %q\n", account.Name, connect.TokenPrefix+name, password)
	fmt.Fprintf(&text, "    permissions: {\n      publish: %s\n      subscribe: %s\n    }\n  }]\n  imports: [\n", quoted(account.Publishable()), quoted(account.Subscribable()))
	for _, service := range account.Services {
		fmt.Fprintf(&text, "    {service: {account: %q, subject: %q}, to: %q}\n", home, service.Remote, service.Local)
	}
	for _, subject := range account.Streams {
		fmt.Fprintf(&text, "    {stream: {account: %q, subject: %q}}\n", home, subject)
	}
	return text.String() + "  ]\n}\n", nil
}

func quoted(subjects []string) string { return `["` + strings.Join(subjects, `", "`) + `"]` }
