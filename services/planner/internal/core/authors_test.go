package core_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/core"
)

const corp = `{apiVersion: tender.dev/v1, kind: IdentityProvider, metadata: {name: corp}, spec: {issuer: "https://id.example.com", audience: tender,
  rules: [{name: ops, claims: {groups: [ops]}, role: admin}, {name: jobs, claims: {groups: [jobs]}, role: viewer}]}}`

// signIn is the request for somebody's nth session, by the provider as it is stored now. A job is no admin.
func (p planner) signIn(subject string, n int, expires time.Time) string {
	provider := &catalog.Lookup[*api.IdentityProvider](p.Catalog, api.Key{Kind: api.KindIdentityProvider, Name: "corp"}).Spec
	rule := provider.Rules[0]
	if strings.HasPrefix(subject, "job") {
		rule = provider.Rules[1]
	}
	who := api.SignIn{Provider: "corp", Rule: rule.Name, Basis: signin.Basis(provider, rule), Name: subject, Subject: subject}
	return string(wire.Canonical(wire.SignIn{SignIn: who, Session: signin.SessionName(fmt.Sprint(subject, n)), Expires: expires}))
}

func (p planner) wantSessions(want int) {
	p.t.Helper()
	if got := p.Catalog.Count(api.KindSession); got != want {
		p.t.Errorf("there are %d sessions, want %d", got, want)
	}
}

func TestOnlyAGatewayOpensASessionAndOnlyByTheStoredRule(t *testing.T) {
	p := newPlanner(t, corp)
	request := p.signIn("ada", 0, time.Now().Add(time.Hour))
	e := event.New()
	e.SetType(string(wire.TypeSignIn))
	e.DataEncoded = []byte(request)
	for _, r := range []core.Request{{Sender: "an-admin"}, {NATSSubject: wire.ForeignEventPrefix + "x"}} {
		r.Event, r.Token = &e, p.TokenOf("")
		if accepted, verdict := p.Decide(r, time.Now()); accepted != nil || verdict.Refusal != contract.Forbidden {
			t.Errorf("from %q on %q: %+v", r.Sender, r.NATSSubject, verdict)
		}
	}
	p.want(p.send(contract.TypeApply, strings.Replace(corp, "[ops]", "[others]", 1)), "")
	p.want(p.send(wire.TypeSignIn, request), "has just changed")
	p.wantSessions(0)
}

func TestSessionsAreBoundedAndCollected(t *testing.T) {
	p := newPlanner(t, corp)
	soon := time.Now().Add(time.Hour).Truncate(time.Second)
	for n := range limits.SessionsOfPerson + 3 {
		p.want(p.send(wire.TypeSignIn, p.signIn("ada", n, soon)), "")
	}
	p.wantSessions(limits.SessionsOfPerson)
	for n := range limits.Sessions - limits.SessionsOfPerson {
		p.want(p.send(wire.TypeSignIn, p.signIn(fmt.Sprint("job", n, "/"), 0, soon.Add(time.Hour))), "")
	}
	p.want(p.send(wire.TypeSignIn, p.signIn("job that is late", 0, soon)), "may have no more")
	// This admin takes the place of a job, so all of ada's sessions are left to expire below.
	p.want(p.send(wire.TypeSignIn, p.signIn("bob", 0, soon.Add(time.Hour))), "")
	if next := p.NextSessionEnd(); !next.Equal(soon) {
		t.Errorf("the next session ends at %s", next)
	}
	p.commit(p.Record(nil, soon.Add(-time.Second)))
	p.wantSessions(limits.Sessions)
	p.commit(p.Record(nil, soon))
	p.wantSessions(limits.Sessions - limits.SessionsOfPerson)
	p.want(p.send(contract.TypeDelete, corp), "")
	p.wantSessions(0)
	if next := p.NextSessionEnd(); !next.IsZero() {
		t.Errorf("with no session, the next ends at %s", next)
	}
}
