package status_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/notify/sendertest"
)

func formatSink(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: tender.dev/v1, kind: WebhookSink, metadata: {name: %s}, spec: {%s}}`, name, spec)
}

func slackSecret(service *sendertest.Service, token string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: slack}, type: %s, stringData: {SLACK_TOKEN: %q, SLACK_CHANNEL_ID: %q, SLACK_API_URL: %q}}`,
		api.SecretTypeProfile, token, sendertest.Channel, service.URL)
}

// heard is the marked words of a service's messages, such as "[a][b]" for "#a" and "#b".
func heard(service *sendertest.Service) func() string {
	return func() (words string) {
		for _, post := range service.Posts() {
			_, word, _ := strings.Cut(post.Text, "#")
			words += "[" + word[:min(1, len(word))] + "]"
		}
		return "^" + words + "$"
	}
}

func TestAChatGetsFaultsAndRecoveriesByDefault(t *testing.T) {
	s := newRelayStore(t)
	slack, teams, broken := sendertest.Slack(t), sendertest.Teams(t), sendertest.Telegram(t)
	broken.Plan(sendertest.Reply{Code: http.StatusTooManyRequests, Body: `{"ok":false,"parameters":{"retry_after":600}}`})
	s.startReplica()
	s.apply(
		slackSecret(slack, "wrong-that-must-not-show"), formatSink("slack", "format: Slack, secretRef: {name: slack}"),
		formatSink("teams", "format: Teams, types: [profile.*], url: '"+teams.URL+sendertest.HookPath+"'"),
		formatSink("telegram", "format: Telegram, secretRef: {name: telegram}"),
		`{apiVersion: v1, kind: Secret, metadata: {name: telegram}, stringData: {TELEGRAM_TOKEN: t, TELEGRAM_CHAT_ID: "1", TELEGRAM_API_URL: "`+broken.URL+`"}}`,
	)
	s.notify(contract.TypeUnitFailed, "#a")
	s.notify(contract.TypeProfileReady, "#b")
	s.notify(contract.TypeUnitRecovered, "#c", "#d")
	s.eventually(heard(teams), "^[b]$")
	if seen := s.awaitStatus(api.KindWebhookSink, "slack", "answered 200 OK: invalid_auth", "Retrying"); strings.Contains(seen, "must-not-show") {
		t.Errorf("a token shows: %s", seen)
	}
	s.apply(slackSecret(slack, sendertest.Token))
	s.eventually(heard(slack), "^[a][c][d]$")

	slack.Plan(sendertest.Reply{Code: http.StatusOK, Body: `{"ok":false,"error":"invalid_blocks"}`})
	s.notify(contract.TypeClusterDown, "#e", "#f")
	s.awaitStatus(api.KindWebhookSink, "slack", `"delivered":4,"dropped":1`, `"reason":"Ready"`)
	s.awaitStatus(api.KindWebhookSink, "telegram", "attempt 1: answered 429")
	if got := broken.Requests(); got != 1 {
		t.Errorf("%d requests before retry_after was over", got)
	}

	// The count of attempts begins anew once an edit has taken out the notice that failed. The wait keeps it at 1.
	broken.Plan(sendertest.Reply{Code: http.StatusServiceUnavailable, RetryAfter: "600"})
	s.apply(formatSink("telegram", "format: Telegram, types: [removal.held], secretRef: {name: telegram}"))
	s.notify(contract.TypeRemovalHeld, "#g")
	s.awaitStatus(api.KindWebhookSink, "telegram", "attempt 1: answered 503")
}

func TestAnAlertFiresUntilItsLastClusterIsBackOrDeleted(t *testing.T) {
	s := newRelayStore(t)
	manager := sendertest.NewAlertmanager(t, "")
	firing := func() (text string) {
		for _, alert := range manager.Firing(time.Now()) {
			text += fmt.Sprintf("[%s %s on %s]", alert.Labels["alertname"], alert.Labels["cluster"], alert.Annotations["affected_clusters"])
		}
		return "^" + text + "$"
	}
	probe := func(name string, connection wire.Connection) {
		key := api.Key{Kind: api.KindCluster, Name: name}
		write(s.testStore, wire.ReportSubject(key), wire.TypeReport, wire.Report{Cluster: key, Connection: connection})
	}
	down := wire.Connection{Failures: 3, Message: "refused"}
	for _, name := range []string{"a", "b", "c"} {
		cluster := named(api.KindCluster, name)
		s.change(wire.Change{Put: []wire.Record{{Object: wire.Canonical(cluster)}}})
		write(s.testStore, wire.PlanSubject(api.DefaultShard, api.KeyOf(cluster)), wire.TypePlan, wire.Plan{Cluster: api.KeyOf(cluster)})
	}
	// The sink does not ask for the recoveries.
	s.apply(formatSink("manager", "format: Alertmanager, types: [cluster.down], url: '"+manager.URL+"/prefix'"))
	probe("a", down)
	probe("b", down)
	probe("c", wire.Connection{Reachable: true})
	stop := s.startReplica()
	s.eventually(firing, "^[TenderClusterDown  on 2]$")
	probe("c", down)
	s.eventually(firing, "^[TenderClusterDown  on 2][TenderClusterDown c on 1]$")

	s.startReplica()
	s.startReplica()
	manager.Restart()
	stop()
	s.eventually(firing, "^[TenderClusterDown  on 2][TenderClusterDown c on 1]$")
	s.change(wire.Change{Delete: []api.Key{{Kind: api.KindCluster, Name: "c"}}})
	probe("a", wire.Connection{Reachable: true})
	probe("b", wire.Connection{Reachable: true})
	s.eventually(firing, "^$")
}

func healthCheck(name, notifications string) string {
	return fmt.Sprintf(`{apiVersion: lib.projectsveltos.io/v1beta1, kind: ClusterHealthCheck, metadata: {name: %s},
  spec: {livenessChecks: [{name: addons, type: Addons}], notifications: [%s]}}`, name, notifications)
}

const toSlack = "{name: chat, type: Slack, notificationRef: {apiVersion: v1, kind: Secret, namespace: default, name: slack}}"

func TestANotificationGetsItsOwnChecksNoticesOnce(t *testing.T) {
	s := newRelayStore(t)
	slack := sendertest.Slack(t)
	tell := func(kind contract.Type, check, summary string) {
		write(s.testStore, contract.NoticeSubject(kind), kind, contract.HealthCheckNotice{Notice: contract.Notice{Summary: summary}, ClusterHealthCheck: check})
	}
	stop := s.startReplica()
	s.apply(healthCheck("prod", toSlack))
	tell(contract.TypeHealthCheckFailed, "prod", "#a")
	tell(contract.TypeHealthCheckFailed, "test", "#b")
	s.notify(contract.TypeUnitFailed, "#c")
	s.awaitStatus(api.KindClusterHealthCheck, "prod", "chat: Secret default/slack does not exist")
	s.apply(slackSecret(slack, sendertest.Token))
	s.eventually(heard(slack), "^[a]$")
	s.eventually(func() string { return s.progressOf("ClusterHealthCheck/prod/chat") }, `"delivered":1`)
	stop()
	tell(contract.TypeHealthCheckPassed, "prod", "#d")
	s.startReplica()
	s.eventually(heard(slack), "^[a][d]$")

	slack.Plan(sendertest.Reply{Code: http.StatusOK, Body: `{"ok":false,"error":"msg_too_long"}`})
	tell(contract.TypeHealthCheckFailed, "prod", "#e")
	s.awaitStatus(api.KindClusterHealthCheck, "prod", "FailedToDeliver", "chat: answered 200 OK: msg_too_long")
	s.apply(healthCheck("events", "{name: event, type: KubernetesEvent}"))
	s.awaitStatus(api.KindClusterHealthCheck, "events", "event: there is no management cluster")
}

func TestASinkTestAnswersForEachService(t *testing.T) {
	s := newRelayStore(t)
	slack, signed := sendertest.Slack(t), newReceiver(t, httptest.NewServer)
	s.startReplica()
	s.apply(
		keySecret(signingKey, ""), sink("signed", signed.URL, ""), slackSecret(slack, sendertest.Token),
		healthCheck("prod", toSlack+", {name: event, type: KubernetesEvent}, {name: opaque, type: Teams, notificationRef: {namespace: default, name: key}}"),
	)
	test := func(query contract.SinkTestQuery) string {
		answer, err := client.Ask(t.Context(), s.client, contract.AskSinkTest, query)
		return fmt.Sprint(answer.Results, " ", err, " ", errors.Is(err, contract.ErrNotFound))
	}
	for query, want := range map[contract.SinkTestQuery]string{
		{Name: "signed"}:                      "[{ CloudEvents  200 OK}] <nil> false",
		{Name: "prod", Notification: "chat"}:  `[{chat Slack  200 OK {"ok":true,"ts":"1.2"}}] <nil> false`,
		{Name: "prod", Notification: "other"}: `[] the notification "other" of ClusterHealthCheck prod not found true`,
		{Name: "prod"}: `[{chat Slack  200 OK {"ok":true,"ts":"1.2"}} ` +
			"{event KubernetesEvent there is no management cluster to create Events in: no bridge is connected to one } " +
			"{opaque Teams Secret default/key has type Opaque, and a notification may read it only with type addons.projectsveltos.io/cluster-profile }] <nil> false",
		{Name: "prod", Kind: api.KindWebhookSink}: "[] WebhookSink prod not found true",
		{Name: "absent"}: "[] WebhookSink or ClusterHealthCheck absent not found true",
	} {
		if got := test(query); got != want {
			t.Errorf("%+v:\n got %s\nwant %s", query, got, want)
		}
	}
	if got := signed.got(); got != "[This is a test of WebhookSink signed. Nothing is wrong.]" {
		t.Errorf("the receiver got %s", got)
	}
	s.awaitStatus(api.KindWebhookSink, "signed", `"delivered":0`)
}

func (s *relayStore) progressOf(name string) string {
	state, _, err := bus.LastOf[wire.Sink](s.Context(), s.bus, bus.Outcomes, wire.SinkSubject(name))
	s.ok(err)
	return string(wire.Canonical(state))
}

func TestARehearsalSendsNothing(t *testing.T) {
	s := newRelayStore(t)
	slack := sendertest.Slack(t)
	s.apply(slackSecret(slack, sendertest.Token), formatSink("slack", "format: Slack, secretRef: {name: slack}"))
	s.notify(contract.TypeUnitFailed, "#a")
	stop := s.startReplicaIn(rehearsal.On(t.Context(), rehearsal.Stage{ReadOnly: true}))
	// By the time that it has made a notice, a replica that delivers has sent the earlier one.
	s.refuse("1", "no type")
	s.wantNotices("#a", "refused an event as Malformed: no type")
	_, err := client.Ask(t.Context(), s.client, contract.AskSinkTest, contract.SinkTestQuery{Name: "slack"})
	stop()
	if err == nil || slack.Requests() > 0 {
		t.Errorf("got %v, and %d requests", err, slack.Requests())
	}
}
