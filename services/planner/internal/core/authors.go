package core

import (
	"bytes"
	"time"

	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/audit"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/derive/sessions"
)

// author is how history names the sender.
func (r Request) author() string {
	switch {
	case r.hasSession():
		return r.Token.SignIn.Person()
	case r.Sender != "":
		return string(r.Sender)
	case r.kind() == contract.TypeSync:
		return "bridge"
	case r.kind() == contract.TypeRenew:
		return "deployer"
	case r.viaListener():
		return "listener"
	}
	return "admin"
}

func (r Request) hasSession() bool { return r.Token != nil && r.Token.IsSession() }

// attribute says in a change who has made it, and what they did. The catalog does not have the change yet.
func (c *Core) attribute(accepted *wire.Change, r Request, results []contract.Result) {
	accepted.Author, accepted.Source = r.author(), r.Source()
	e := audit.Event{Type: r.kind(), Results: results}
	if e.Type.IsTenders() && e.Type != contract.TypeApply && e.Type != contract.TypeDelete {
		e.Data = bytes.TrimPrefix(cloudevent.Text(r.Event), []byte("\uFEFF"))
	}
	// The gateway sends a sign-in or a sign-out for the person. carryOut has read it before.
	switch {
	case e.Type == wire.TypeSignIn:
		_ = fromService(r, func(request wire.SignIn) { accepted.Author, e.Session = request.Person(), request.Session })
	case e.Type == wire.TypeSignOut:
		_ = fromService(r, func(request wire.SignOut) {
			accepted.Author, e.Session = c.Catalog.Token(request.Session).SignIn.Person(), request.Session
		})
	case r.hasSession():
		e.Session = r.Sender
	}
	audit.RecordEvent(accepted, e)
}

// fromGateway is fromService for an event that no token may send, since it could then choose a person's name.
func fromGateway[T any](r Request, draft *change.Draft, use func(*change.Draft, T)) error {
	if r.Sender != "" || r.viaListener() || r.Preview {
		draft.Verdict.Refusal = contract.Forbidden
		draft.Refuse(api.Key{}, "type", "only a gateway sends %s", r.Type())
		return nil
	}
	return fromService(r, func(body T) { use(draft, body) })
}

// NextSessionEnd is when Record will next have a session to collect, or zero.
func (c *Core) NextSessionEnd() time.Time { return c.nextSessionEnd }

func (c *Core) collectSessions(draft *change.Draft) {
	if !c.nextSessionEnd.IsZero() && !draft.Time().Before(c.nextSessionEnd) {
		sessions.Collect(draft)
	}
}
