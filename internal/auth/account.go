package auth

import (
	"strings"

	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// What the account of Tender's streams offers to the accounts of tokens.
const (
	ExportedEvents    = "tender.event.from.>"
	ExportedQuestions = "tender.query.>"
)

// UserOf is the name that NATS has for a token's connections. It tells a client its role.
func UserOf(name contract.Sender, role api.Role) string {
	return connect.TokenPrefix + string(name) + "." + string(role)
}

// ParseUser undoes UserOf.
func ParseUser(user string) (contract.Sender, api.Role, bool) {
	rest, isToken := strings.CutPrefix(user, connect.TokenPrefix)
	name, role, _ := strings.Cut(rest, ".")
	return contract.Sender(name), api.Role(role), isToken
}

// Account is the NATS account of a token that is no admin's. It has no JetStream, and only its Services lead out of it.
// So its clients cannot listen to another account's inbox, and a reply subject cannot make the server write to one of
// Tender's streams.
type Account struct {
	Name     string
	Services []Service
	// Streams are the subjects whose messages are copied into the account.
	Streams []string
}

// Service takes a request on the Local subject to the Remote one in Tender's account, and brings the answer back.
type Service struct{ Local, Remote string }

// AccountOf describes the account of a token that is no admin's.
func AccountOf(name contract.Sender, role api.Role) Account {
	account := Account{Name: connect.TokenPrefix + string(role) + "-" + string(name)}
	switch role {
	case api.RolePublisher, api.RoleTenant:
		account.Services = append(account.Services, Service{wire.AllEvents, wire.SentBy(name, ">")})
	case api.RoleViewer, api.RoleReviewer:
		account.Streams = append(account.Streams, wire.AllNotices)
	default:
		return account
	}
	for _, question := range contract.Questions() {
		if question.Allows(role) {
			account.Services = append(account.Services, Service{question.Subject, question.SubjectAs(role, name)})
		}
	}
	return account
}

// Publishable lists the subjects that lead anywhere, so that NATS can answer any other with an error.
func (a Account) Publishable() []string {
	subjects := []string{connect.UserInfoSubject}
	for _, service := range a.Services {
		subjects = append(subjects, service.Local)
	}
	return subjects
}

// Subscribable is the same for subscriptions.
func (a Account) Subscribable() []string { return append([]string{"_INBOX.>"}, a.Streams...) }
