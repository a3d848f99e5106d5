package access

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/test/sandbox"
)

func (s *site) dial(secret string) (*nats.Conn, error) {
	name := "tender"
	if secret != s.root {
		name = "token-" + secret[strings.LastIndex(secret, "_")+1:]
	}
	return s.dialWith(nats.UserInfo(name, secret))
}

func (s *site) dialWith(login nats.Option) (conn *nats.Conn, err error) {
	// An external NATS pings a client whose login takes two seconds, and the client takes that for an error.
	s.eventually("a login to be judged", func() bool {
		conn, err = nats.Connect(s.server.NATS, login, nats.Timeout(patience), nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		return err == nil || !strings.Contains(err.Error(), "got 'PING'")
	})
	if err == nil {
		s.Cleanup(conn.Close)
	}
	return conn, err
}

func (s *site) connect(secret string) *nats.Conn { s.Helper(); return get(s.dial(secret))(s) }

// wantDenied wants NATS to refuse what was just done with the subject.
func (s *site) wantDenied(conn *nats.Conn, subject string) {
	s.Helper()
	s.must(conn.Flush())
	if err := conn.LastError(); !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), `"`+subject+`"`) {
		s.Errorf("%s is not refused: %v", subject, err)
	}
}

func (s *site) request(conn *nats.Conn, subject, body string) string {
	s.Helper()
	return string(get(conn.Request(subject, []byte(body), patience))(s).Data)
}

func (s *site) verdictOn(conn *nats.Conn, id string) string {
	s.Helper()
	answer := get(conn.Request("tender.query.receipt", fmt.Appendf(nil, `{"source":"/test","id":%q,"until":"verdict","wait":80}`, id), patience))(s)
	s.must(s.contract.Message(answer))
	return string(answer.Data)
}

var (
	// Jobs travel in plans.
	forgeries = []string{
		"tender.plan.default.1.forged", "tender.record.1.forged.0", "tender.report.1.forged", "tender.change.forged",
		"tender.verdict.forged", "tender.notice.forged", "tender.blob.forged.0", "tender.lease.forged",
	}
	storeRequests = []string{
		"$JS.API.STREAM.NAMES", "$JS.API.STREAM.MSG.GET.TENDER_DESIRED", "$JS.API.DIRECT.GET.TENDER_DESIRED", "$JS.API.CONSUMER.CREATE.TENDER_DESIRED",
		"$JS.API.STREAM.PURGE.TENDER_EVENTS", "tender.tokens", "tender.query.secrets", "tender.query.receipt.ci",
	}
)

// checkRoles wants the publishers ci, which is granted, and plain, and the viewer wall.
func (s *site) checkRoles(ciToken, plainToken, viewerToken string) {
	root, ci, plain, viewer := s.connect(s.root), s.connect(ciToken), s.connect(plainToken), s.connect(viewerToken)
	witness := get(root.SubscribeSync("tender.>"))(s)
	s.must(root.Flush())
	overheard := []*nats.Subscription{get(plain.SubscribeSync("_INBOX.>"))(s), get(viewer.SubscribeSync("_INBOX.>"))(s)}
	s.admin().pipe(secret, "apply -f -")
	s.admin().run("get secrets -A -o json")
	s.mentions(s.request(ci, "tender.event.object.apply", event("1", applyType, configMap("shop", "a", "1"))), "TENDER_EVENTS")
	s.mentions(s.verdictOn(ci, "1"), `"Accepted"`, `"sender":"ci"`)
	s.must(errors.Join(plain.Flush(), viewer.Flush()))
	for _, sub := range overheard {
		count, _, _ := sub.Pending()
		equal(s, "answers overheard", count, 0)
	}

	for _, conn := range []*nats.Conn{plain, viewer} {
		for _, subject := range append(forgeries, storeRequests...) {
			s.must(conn.PublishRequest(subject, "_INBOX.mine", []byte("{}")))
			s.wantDenied(conn, subject)
		}
		for _, subject := range []string{">", "tender.>", "tender.change.*", "tender.event.>", "tender.verdict.*", "tender.query.objects"} {
			get(conn.SubscribeSync(subject))(s)
			s.wantDenied(conn, subject)
		}
	}
	s.must(viewer.Publish("tender.event.x", nil))
	s.wantDenied(viewer, "tender.event.x")
	s.must(plain.Publish("tender.query.objects", nil))
	s.wantDenied(plain, "tender.query.objects")
	s.mentions(s.request(viewer, "tender.query.objects", `{"kind":"ConfigMap"}`), `"name":"a"`)
	s.mentions(s.request(viewer, "tender.query.objects", `{"kind":"Secret"}`), "only an admin")

	// The store and the services answer to whatever subject a request names.
	for i, subject := range forgeries {
		s.must(plain.PublishRequest("tender.event.x", subject, []byte(event(fmt.Sprint("reply", i), "com.example", "{}"))))
		s.must(viewer.PublishRequest("tender.query.workers", subject, []byte("{}")))
	}
	for header, value := range map[string]string{"Nats-Rollup": "all", "Nats-TTL": "1s", "Nats-Batch-Id": "mine", "Nats-Schedule": "@every 1s"} {
		m := &nats.Msg{Subject: "tender.event.x", Data: []byte(event(header, "com.example", "{}")), Header: nats.Header{header: {value}}}
		s.mentions(string(get(plain.RequestMsg(m, patience))(s).Data), `"error"`)
	}

	s.request(plain, "tender.event.from.ci.object.apply", event("2", applyType, configMap("shop", "a", "forged")))
	s.mentions(s.verdictOn(plain, "2"), `"Forbidden"`, `"sender":"plain"`)
	s.mentions(s.request(plain, "tender.query.receipt", `{"source":"/test","id":"1"}`), `"Pending"`)
	equal(s, "the value", s.value("a"), "1")

	notices := get(viewer.SubscribeSync("tender.notice.test"))(s)
	s.must(viewer.Flush())
	s.eventually("a notice to reach the viewer", func() bool {
		s.request(root, "tender.notice.test", "{}")
		count, _, _ := notices.Pending()
		return count > 0
	})
	replies := 0
	for m := get(witness.NextMsg(patience))(s); m.Subject != "tender.notice.test"; m = get(witness.NextMsg(patience))(s) {
		if strings.Contains(m.Subject, "forged") {
			s.Errorf("a message has reached %s", m.Subject)
		} else if strings.HasPrefix(m.Subject, "tender.event.from.") && strings.HasSuffix(m.Subject, ".x") {
			replies++
		}
	}
	equal(s, "the witness has seen the publisher's requests", replies >= len(forgeries), true)
}

// checkReviewer wants the reviewer pr, and the Secret that checkRoles has stored.
func (s *site) checkReviewer(token string) {
	conn := s.connect(token)
	for _, subject := range slices.Concat(forgeries, storeRequests, []string{"tender.event.x", "tender.query.plan.ops", "tender.query.withheld"}) {
		s.must(conn.PublishRequest(subject, "_INBOX.mine", []byte("{}")))
		s.wantDenied(conn, subject)
	}
	s.want(s.ask(token, "whoami"), http.StatusOK, `"role":"reviewer"`)
	for _, u := range []user{s.overNATS(token), s.overHTTP(token)} {
		planned, _, _ := u.try(configMap("shop", "a", "reviewed")+"\n---\n"+secret, "plan -f -")
		s.mentions(planned, "This is a reviewer's plan", "configmap/a would be configured", "its values are not compared")
	}
	equal(s, "the value after a plan", s.value("a"), "1")
	s.mentions(s.request(conn, "tender.query.plan", `{"type":"dev.tender.profile.rollback.v1","data":"{}"}`), "only the applying and the deleting")
}

func TestAReviewersPlansAreLimited(t *testing.T) {
	s := newSite(t)
	token, other := s.token("pr", "reviewer"), s.token("other", "reviewer")
	large := configMap("shop", "a", strings.Repeat("x", 900<<10))
	s.overNATS(token).fail(large, "plan -f -", "send it to the gateway")
	planned, failure, _ := s.overHTTP(token).try(large+"\n---\n"+configMap("shop", "b", strings.Repeat("y", 900<<10)), "plan -f -")
	s.mentions(planned+failure, "configmap/b would be created")
	s.want(s.call(token, http.MethodPost, "/api/v1/plan", strings.Repeat(" ", 17<<20)), http.StatusRequestEntityTooLarge)

	// The planner counts those on NATS and those of the gateway together.
	conn := s.connect(token)
	s.eventually("too many plans", func() bool {
		for range 30 {
			s.request(conn, "tender.query.plan", `{"data":"{}"}`)
		}
		return s.ask(token, "plan?data={}").StatusCode == http.StatusTooManyRequests
	})
	s.want(s.ask(other, "plan?data={}"), http.StatusOK)
	s.want(s.ask(token, "overview"), http.StatusOK)
}

func TestRolesOnTheEmbeddedServer(t *testing.T) {
	s := newSite(t)
	ci, plain, viewer, admin := s.token("ci", granted), s.token("plain", "publisher"), s.token("wall", "viewer"), s.token("ops", "admin")
	s.checkRoles(ci, plain, viewer)
	s.checkReviewer(s.token("pr", "reviewer"))

	s.checkEndings(ci, plain, viewer, admin)

	s.server.Kill()
	s.up()
	demoted := s.connect(admin)
	s.must(demoted.Publish("tender.query.secrets", nil))
	s.wantDenied(demoted, "tender.query.secrets")
}

func TestRolesOnANATSCluster(t *testing.T) {
	s := newStoppedSite(t)
	cluster := get(sandbox.StartNATS(t.Context(), s.tender.Dir))(s)
	t.Cleanup(func() {
		cluster.Close()
		if t.Failed() {
			t.Log(cluster.Nodes[1].Log())
		}
	})
	s.root, s.tender.Env = cluster.Token, []string{"TENDER_NATS=" + cluster.Nodes[0].URL(), "TENDER_NATS_TOKEN=" + cluster.Token}
	var services []*sandbox.Server
	for _, service := range []string{"planner", "status", "gateway"} {
		s.server = s.keep(s.tender.Serve(t.Context(), "run", service, "--http=127.0.0.1:0"))
		services = append(services, s.server)
	}
	s.server.NATS = cluster.Nodes[1].URL()
	s.fetchContract()

	ci, plain, viewer, admin := s.token("ci", granted), s.token("plain", "publisher"), s.token(strings.Repeat("w", 63), "viewer"), s.token("ops", "admin")
	s.checkRoles(ci, plain, viewer)
	s.checkReviewer(s.token("pr", "reviewer"))
	s.mentions(s.overNATS(ci).pipe(configMap("shop", "b", ""), "apply -f - --wait"), "configmap/b created", "Done")
	s.overNATS(viewer).fail("", "get secrets", "only an admin")
	tenant := s.overNATS(strings.TrimSpace(s.admin().run("token create team --tenant team/deployer")))
	tenant.pipe(configMap("team", "ours", ""), "apply -f -")
	equal(s, "what a tenant lists", tenant.run("get configmaps -A -o name"), "configmap/ours\n")
	s.checkEndings(ci, plain, viewer, admin)
	s.checkAgent()

	// With nobody to answer the callout, the root token gets in, and an open connection still queues its events.
	sender := s.connect(s.token("late", granted))
	for _, service := range services {
		service.Kill()
	}
	s.mentions(s.request(s.connect(s.root), "$JS.API.STREAM.NAMES", ""), "TENDER_DESIRED")
	s.mentions(s.request(sender, "tender.event.object.apply", event("queued", applyType, configMap("shop", "c", "queued"))), "TENDER_EVENTS")
	s.keep(s.tender.Serve(t.Context(), "run", "planner"))
	s.keep(s.tender.Serve(t.Context(), "run", "status"))
	s.mentions(s.verdictOn(sender, "queued"), `"Accepted"`, `"sender":"late"`)
	s.admin().run("token revoke late")
	s.eventually("a connection that an earlier process has admitted to end", sender.IsClosed)
}
