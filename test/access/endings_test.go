package access

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// storeToken applies a viewer's token with a secret of the test's choice.
func (s *site) storeToken(name, secret string, expires time.Time) {
	s.Helper()
	s.admin().pipe(fmt.Sprintf(`{apiVersion: tender.dev/v1, kind: Token, metadata: {name: %s}, spec: {role: viewer, sha256: "%x", expires: %q}}`,
		name, sha256.Sum256([]byte(secret)), expires.UTC().Format(time.RFC3339)), "apply -f -")
}

// checkEndings ends tokens in each way, and wants their connections to end with them. The admin's name is ops.
func (s *site) checkEndings(ci, plain, viewer, admin string) {
	kept, revoked, replaced, demoted := s.connect(viewer), s.connect(ci), s.connect(plain), s.connect(admin)
	s.mentions(s.request(demoted, "$JS.API.STREAM.NAMES", ""), "TENDER_DESIRED")
	s.admin().run("token revoke ci")
	s.token("plain", "publisher --replace")
	s.admin().pipe(strings.Replace(s.admin().run("get token ops -o yaml"), "role: admin", "role: viewer", 1), "apply -f -")
	s.eventually("the connections to end", func() bool { return revoked.IsClosed() && replaced.IsClosed() && demoted.IsClosed() })
	for _, ended := range []string{ci, plain} {
		if _, err := s.dial(ended); !errors.Is(err, nats.ErrAuthorization) {
			s.Errorf("an ended token logs in: %v", err)
		}
	}
	for _, alone := range []string{viewer, s.root} {
		get(s.dialWith(nats.Token(alone)))(s)
	}
	if _, err := s.dialWith(nats.Token("")); !errors.Is(err, nats.ErrAuthorization) {
		s.Errorf("a client with no credentials logs in: %v", err)
	}

	const chosen = "a-secret-of-my-own_brief"
	s.storeToken("brief", chosen, time.Now().Add(time.Hour))
	s.mentions(s.overNATS(chosen).run("get configmaps -A"), "shop")
	shortened := s.connect(chosen)
	s.storeToken("brief", chosen, time.Now().Add(3*time.Second))
	s.eventually("a connection to end with a change of its expiry", shortened.IsClosed)
	// On a slow machine the token has expired already.
	if lasting, err := s.dial(chosen); err == nil {
		s.eventually("a connection to end at its expiry", lasting.IsClosed)
	}
	s.eventually("the gateway to refuse", func() bool { return s.ask(chosen, "whoami").StatusCode == http.StatusUnauthorized })
	if _, err := s.dial(chosen); !errors.Is(err, nats.ErrAuthorization) {
		s.Errorf("an expired token logs in: %v", err)
	}
	s.overNATS(chosen).fail("", "status", "the token has expired, at 20")
	s.overHTTP(chosen).fail("", "status", "the token has expired, at 20")

	// This is how an event stands in the queue whose token expires before the planner comes to it.
	root := s.connect(s.root)
	s.request(root, "tender.event.from.brief.x", event("expired", "com.example", "{}"))
	s.mentions(s.verdictOn(root, "expired"), "Forbidden", "the token has expired")
	s.mentions(s.request(kept, "tender.query.objects", `{"kind":"ConfigMap"}`), `"name":"a"`)
}
