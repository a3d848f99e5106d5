package tokens

import (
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

// UserInfoSubject is where NATS tells a client its own user, account and permissions.
const UserInfoSubject = "$SYS.REQ.USER.INFO"

// Cell is the NATS account of a viewer or a publisher. It has no JetStream, and nothing leaves it but through its doors.
// So nobody else's inbox can be heard in it, and a reply subject cannot make the server write to one of Tender's streams.
type Cell struct {
	Account string
	Doors   []Door
	// Heard are the subjects whose messages are copied into the account.
	Heard []string
}

// Door takes a request on the Local subject to the Remote one in Tender's account, and brings the answer back.
type Door struct{ Local, Remote string }

// CellOf describes the account of a token that is no admin's.
func CellOf(name contract.Sender, role api.Role) Cell {
	cell := Cell{Account: connect.TokenPrefix + string(role) + "-" + string(name)}
	switch role {
	case api.RolePublisher:
		cell.Doors = append(cell.Doors, Door{wire.AllEvents, wire.SentBy(name, ">")})
	case api.RoleViewer:
		cell.Heard = append(cell.Heard, wire.AllNotices)
	default:
		return cell
	}
	for _, question := range contract.Questions() {
		if question.Allows(role) {
			cell.Doors = append(cell.Doors, Door{question.Subject, question.SubjectFor(name)})
		}
	}
	return cell
}

// Publishable lists the subjects that lead anywhere, so that NATS can answer any other with an error.
func (c Cell) Publishable() []string {
	subjects := []string{UserInfoSubject}
	for _, door := range c.Doors {
		subjects = append(subjects, door.Local)
	}
	return subjects
}

// Subscribable is the same for subscriptions.
func (c Cell) Subscribable() []string { return append([]string{"_INBOX.>"}, c.Heard...) }
