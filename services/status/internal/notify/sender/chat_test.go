package sender

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/notify/message"
	"github.com/tenderfleet/tender/services/status/internal/notify/sendertest"
)

func TestMain(m *testing.M) { sendertest.Main(m) }

const (
	dashboard = "https://tender.example/fleet"
	// hostile tries the syntax of every service. The word PAYLOAD shows where each try has ended up.
	hostile = "PAYLOAD <!channel> <@U1> @everyone <@all> <at>Ann</at> [PAYLOAD](https://evil.example) <https://evil.example|PAYLOAD> " +
		"```\nPAYLOAD ``` *PAYLOAD* evil.example /start\r\nBcc: thief@evil.example\r\n.\r\nPAYLOAD"
)

type keys map[string]string

// configOf saves each value as an editor might.
func configOf(format api.SinkFormat, data keys) Config {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "chat"}, Data: map[string][]byte{}}
	for key, value := range data {
		secret.Data[key] = []byte("\uFEFF" + value + "\r\n")
	}
	return Config{Format: format, Secret: secret}
}

func send(t *testing.T, config Config, m message.Message) (string, error) {
	t.Helper()
	s, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	return s.Send(t.Context(), m)
}

// failing is a notice about 300 clusters, with the text in its summary and ten times in its list.
func failing(text string) message.Message {
	body := contract.HealthCheckNotice{
		Notice:   contract.Notice{Summary: fmt.Sprintf("pods fail on 300 clusters: %.250s", text)},
		Affected: contract.Affected{ClusterCount: 300, Clusters: []api.Key{{Kind: api.KindCluster, Namespace: "fleet", Name: "edge-1"}}},
	}
	for i := range contract.MostNamed {
		body.Failing = append(body.Failing, fmt.Sprint(i, " ", text))
	}
	return message.Of(contract.NoticeEvent{ID: "ID1", Type: contract.TypeHealthCheckFailed, Time: time.Now(), Data: wire.Canonical(body)}, dashboard)
}

// way is a service, and one way of reaching it. Values that begin with / are paths on the stand-in.
type way struct {
	format api.SinkFormat
	start  func(*testing.T) *sendertest.Service
	keys   keys
}

func (w way) config(service *sendertest.Service, edits keys) Config {
	data := maps.Clone(w.keys)
	maps.Copy(data, edits)
	for key, value := range data {
		if strings.HasPrefix(value, "/") {
			data[key] = service.URL + value
		}
	}
	return configOf(w.format, data)
}

func bot(prefix, channelKey string) keys {
	return keys{prefix + "_TOKEN": sendertest.Token, channelKey: sendertest.Channel, prefix + "_API_URL": "/"}
}

var ways = map[string]way{
	"slack bot":       {api.FormatSlack, sendertest.Slack, bot("SLACK", "SLACK_CHANNEL_ID")},
	"slack webhook":   {api.FormatSlack, sendertest.Slack, keys{"SLACK_WEBHOOK_URL": sendertest.HookPath}},
	"teams":           {api.FormatTeams, sendertest.Teams, keys{"TEAMS_WEBHOOK_URL": sendertest.HookPath + "?sig=signature-that-must-not-show"}},
	"discord bot":     {api.FormatDiscord, sendertest.Discord, bot("DISCORD", "DISCORD_CHANNEL_ID")},
	"discord webhook": {api.FormatDiscord, sendertest.Discord, keys{"DISCORD_WEBHOOK_URL": sendertest.HookPath + "?thread_id=7"}},
	"webex bot":       {api.FormatWebex, sendertest.Webex, bot("WEBEX", "WEBEX_ROOM_ID")},
	"webex webhook":   {api.FormatWebex, sendertest.Webex, keys{"WEBEX_WEBHOOK_URL": sendertest.HookPath}},
	"telegram":        {api.FormatTelegram, sendertest.Telegram, bot("TELEGRAM", "TELEGRAM_CHAT_ID")},
}

func TestAnyTextIsOneMessageThatFitsAndStaysText(t *testing.T) {
	texts := []string{"", "the quota of <cluster> is used up", hostile}
	for _, unit := range []string{"x", "&", "<", `"`, "😀", "é", "`", "@ ", "\xff", hostile} {
		texts = append(texts, strings.Repeat(unit, 3000/len(unit)))
	}
	for name, w := range ways {
		t.Run(name, func(t *testing.T) {
			service := w.start(t)
			for i, text := range texts {
				if answer, err := send(t, w.config(service, nil), failing(text)); err != nil {
					t.Fatalf("%.20q: %v: %s", text, err, answer)
				}
				posts := service.Posts()
				if len(posts) != i+1 {
					t.Fatalf("%d messages after %d notices", len(posts), i+1)
				}
				post := posts[i]
				for _, want := range []string{"Health check failing", "pods fail on 300 clusters", "fleet/edge-1 and 299 more"} {
					if !strings.Contains(post.Text, want) {
						t.Errorf("%.20q: no %q in %.300s", text, want, post.Text)
					}
				}
				if !strings.Contains(post.Live, dashboard+"/") || len(post.Live) > 120 || strings.Contains(post.Live, "PAYLOAD") || strings.Contains(post.Live, "cluster") {
					t.Errorf("%.20q: the service would act on %.300q, which should be the title and the link", text, post.Live)
				}
			}
			if got := service.Posts()[1].Text; !strings.Contains(got, texts[1]) {
				t.Errorf("an ordinary text has changed: %s", got)
			}
		})
	}
}

func TestASinksOwnAddressComesFirstAndGetsNoToken(t *testing.T) {
	var authorization string
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		authorization = "[" + r.Header.Get("Authorization") + "]"
	}))
	defer hook.Close()
	service := sendertest.Slack(t)
	for _, config := range []Config{{Format: api.FormatSlack}, ways["slack bot"].config(service, nil)} {
		config.URL, authorization = hook.URL, "no request"
		if _, err := send(t, config, failing("")); err != nil || authorization != "[]" || service.Requests() > 0 {
			t.Errorf("got %v, %s and %d requests of the bot", err, authorization, service.Requests())
		}
	}
}

func TestEachServicesRefusalsAreUnderstood(t *testing.T) {
	type reply = sendertest.Reply
	for _, c := range []struct {
		way   string
		edits keys
		reply reply
		want  Refusal
	}{
		{way: "slack bot", edits: keys{"SLACK_TOKEN": "wrong"}, want: Refusal{Reason: "200 OK: invalid_auth"}},
		{way: "slack bot", edits: keys{"SLACK_CHANNEL_ID": "wrong"}, want: Refusal{Reason: "200 OK: channel_not_found"}},
		{way: "slack bot", reply: reply{Code: 200, Body: `{"ok":false,"error":"msg_too_long"}`}, want: Refusal{Reason: "200 OK: msg_too_long", Final: true}},
		{way: "slack bot", reply: reply{Code: 200, Body: `{"ok":false,"error":"` + sendertest.Token + `"}`}, want: Refusal{Reason: `200 OK: without "ok": true`}},
		{way: "slack bot", reply: reply{Code: 200, Body: "<html>Sign in to the proxy"}, want: Refusal{Reason: `200 OK: without "ok": true`}},
		{way: "slack bot", reply: reply{Code: 429, Body: `{"ok":false,"error":"ratelimited"}`, RetryAfter: "30"}, want: Refusal{Reason: "429 Too Many Requests: ratelimited", RetryAfter: 30 * time.Second}},
		{way: "slack webhook", edits: keys{"SLACK_WEBHOOK_URL": "/revoked"}, want: Refusal{Reason: "404 Not Found: no_service"}},
		{way: "slack webhook", reply: reply{Code: 400, Body: "invalid_blocks"}, want: Refusal{Reason: "400 Bad Request: invalid_blocks", Final: true}},
		{way: "slack webhook", reply: reply{Code: 302}, want: Refusal{Reason: "302 Found; redirects are not followed"}},
		{way: "teams", edits: keys{"TEAMS_WEBHOOK_URL": "/other-that-must-not-show"}, want: Refusal{Reason: "404 Not Found"}},
		{way: "teams", reply: reply{Code: 200, Body: "Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error 429"}, want: Refusal{Reason: "200 OK: but Teams itself answered 429 Too Many Requests"}},
		{way: "teams", reply: reply{Code: 200, Body: "Microsoft Teams endpoint returned HTTP error 413"}, want: Refusal{Reason: "200 OK: but Teams itself answered 413 Request Entity Too Large", Final: true}},
		{way: "teams", reply: reply{Code: 401, Body: "bad sig signature-that-must-not-show"}, want: Refusal{Reason: "401 Unauthorized"}},
		{way: "discord bot", edits: keys{"DISCORD_CHANNEL_ID": "1"}, want: Refusal{Reason: "404 Not Found: unknown channel (10003)"}},
		{way: "discord bot", reply: reply{Code: 429, Body: `{"retry_after":2.5}`, RetryAfter: "1"}, want: Refusal{Reason: "429 Too Many Requests", RetryAfter: 2500 * time.Millisecond}},
		{way: "discord bot", reply: reply{Code: 429, Body: `{"retry_after":1e30}`}, want: Refusal{Reason: "429 Too Many Requests", RetryAfter: time.Hour}},
		{way: "discord webhook", reply: reply{Code: 400, Body: `{"code":50035}`}, want: Refusal{Reason: "400 Bad Request: invalid form body (50035)", Final: true}},
		{way: "webex bot", edits: keys{"WEBEX_ROOM_ID": "1"}, want: Refusal{Reason: "404 Not Found: Could not find a room"}},
		{way: "webex bot", reply: reply{Code: 429, RetryAfter: "300"}, want: Refusal{Reason: "429 Too Many Requests", RetryAfter: 5 * time.Minute}},
		{way: "webex bot", reply: reply{Code: 400, Body: "Message length limited to 7439"}, want: Refusal{Reason: "400 Bad Request: length limit", Final: true}},
		{way: "telegram", edits: keys{"TELEGRAM_CHAT_ID": "1"}, want: Refusal{Reason: "400 Bad Request: chat not found"}},
		{way: "telegram", reply: reply{Code: 429, Body: `{"ok":false,"parameters":{"retry_after":41}}`}, want: Refusal{Reason: "429 Too Many Requests", RetryAfter: 41 * time.Second}},
		{way: "telegram", reply: reply{Code: 400, Body: `{"description":"Bad Request: message is too long"}`}, want: Refusal{Reason: "400 Bad Request: message is too long", Final: true}},
		{way: "telegram", reply: reply{Code: 502, Body: "no way to /bot" + sendertest.Token}, want: Refusal{Reason: "502 Bad Gateway"}},
	} {
		service := ways[c.way].start(t)
		if c.reply.Code != 0 {
			service.Plan(c.reply)
		}
		answer, err := send(t, ways[c.way].config(service, c.edits), failing(""))
		c.want.Reason = "answered " + c.want.Reason
		if got, _ := errors.AsType[*Refusal](err); got == nil || *got != c.want {
			t.Errorf("%s: got %#v, want %#v", c.way, err, c.want)
		}
		if answer == "" || strings.Contains(answer, "must-not-show") {
			t.Errorf("%s: the answer is %q", c.way, answer)
		}
	}
}

func TestAFailedConnectionShowsNoAddress(t *testing.T) {
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	for address, want := range map[string]string{
		untrusted.URL: "the server's certificate is not trusted; ca.crt in the Secret can name its CA",
		hangsUp.URL:   "the server closed the connection",
		strings.Replace(hangsUp.URL, "http", "https", 1): "the server does not speak TLS",
	} {
		answer, err := send(t, ways["telegram"].config(nil, keys{"TELEGRAM_API_URL": address}), failing(""))
		if err == nil || err.Error() != want || strings.Contains(answer, "must-not-show") {
			t.Errorf("got %v and %q, want %s", err, answer, want)
		}
	}
}

// This sends nothing: it only looks at where a sender would.
func TestSveltosKeysAloneLeadToTheServicesOwnAddresses(t *testing.T) {
	for name, want := range map[string]string{
		"slack bot":   "https://slack.com/api/chat.postMessage",
		"discord bot": "https://discord.com/api/v10/channels/4242/messages",
		"webex bot":   "https://webexapis.com/v1/messages",
		"telegram":    "https://api.telegram.org/bot" + sendertest.Token + "/sendMessage",
	} {
		data := maps.Clone(ways[name].keys)
		maps.DeleteFunc(data, func(key, _ string) bool { return strings.HasSuffix(key, "_API_URL") })
		s, err := New(configOf(ways[name].format, data))
		if err != nil || s.(*chat).address.String() != want {
			t.Errorf("%s: got %v, %v", name, s, err)
		}
	}
}

func TestBadSettingsAreNamedAndNotQuoted(t *testing.T) {
	const bad = "must-not-show"
	mail := func(key, value string) keys {
		data := keys{"SMTP_HOST": "127.0.0.1", "SMTP_SENDER": "a@b.example", "SMTP_RECIPIENTS": "c@b.example"}
		data[key] = value
		return data
	}
	for _, c := range []struct {
		format api.SinkFormat
		data   keys
		want   string
	}{
		{api.FormatSlack, nil, "Secret ops/chat needs the keys SLACK_TOKEN and SLACK_CHANNEL_ID, or the key SLACK_WEBHOOK_URL"},
		{api.FormatSlack, keys{"SLACK_TOKEN": bad}, "SLACK_CHANNEL_ID"},
		{api.FormatSlack, keys{"SLACK_TOKEN": bad + "\nX-Header: 1", "SLACK_CHANNEL_ID": "C"}, "SLACK_TOKEN, with one word"},
		{api.FormatTeams, keys{"TEAMS_WEBHOOK_URL": bad + "/hook"}, "TEAMS_WEBHOOK_URL, with an address"},
		{api.FormatTeams, keys{"TEAMS_WEBHOOK_URL": "https://127.0.0.1/" + bad, "ca.crt": bad}, "ca.crt"},
		{api.FormatDiscord, keys{"DISCORD_TOKEN": bad, "DISCORD_CHANNEL_ID": "#ops"}, "DISCORD_CHANNEL_ID, with a number"},
		{api.FormatWebex, keys{"WEBEX_TOKEN": bad, "WEBEX_ROOM_ID": "r", "WEBEX_API_URL": "ftp://" + bad}, "WEBEX_API_URL"},
		{api.FormatTelegram, keys{"TELEGRAM_TOKEN": bad}, "TELEGRAM_CHAT_ID"},
		{api.FormatAlertmanager, nil, "ALERTMANAGER_URL"},
		{api.FormatSMTP, mail("SMTP_SENDER", bad), "SMTP_SENDER"},
		{api.FormatSMTP, mail("SMTP_RECIPIENTS", ""), "SMTP_RECIPIENTS"},
		{api.FormatSMTP, mail("SMTP_CC", "a@b.example\r\nSubject: "+bad), "SMTP_CC"},
		{api.FormatSMTP, mail("SMTP_HOST", bad+":25"), "SMTP_HOST"},
		{api.FormatSMTP, mail("SMTP_PORT", "70000"), "SMTP_PORT"},
	} {
		_, err := New(configOf(c.format, c.data))
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, bad) {
			t.Errorf("%s %v: got %s, want %s", c.format, c.data, text, c.want)
		}
	}
}

func TestAlertmanagerIsFoundFromEitherAddressWithEitherLogin(t *testing.T) {
	for authorization, data := range map[string]keys{
		"":               {"ALERTMANAGER_URL": "/prefix/api/v2/alerts"},
		"Bearer t":       {"ALERTMANAGER_TOKEN": "t"},
		"Basic dTpwIHE=": {"ALERTMANAGER_USERNAME": "u", "ALERTMANAGER_PASSWORD": "p q"},
	} {
		manager := sendertest.NewAlertmanager(t, authorization)
		data["ALERTMANAGER_URL"] = manager.URL + cmp.Or(data["ALERTMANAGER_URL"], "/prefix/")
		// Another replica's clock may be ahead.
		sample := message.Sample("ID", api.Key{Kind: api.KindWebhookSink, Name: "a"}, dashboard, time.Now().Add(20*time.Minute))
		if answer, err := send(t, configOf(api.FormatAlertmanager, data), sample); err != nil {
			t.Fatal(err, answer)
		}
		if now, later := manager.Firing(time.Now()), manager.Firing(time.Now().Add(time.Hour/2)); len(now) != 1 || len(later) != 0 || now[0].Labels["alertname"] != "TenderSinkTest" {
			t.Errorf("%+v fire now, and %+v later", now, later)
		}
	}
}

func TestALoginGoesOnlyToItsOwnSecretsAddress(t *testing.T) {
	config := configOf(api.FormatAlertmanager, keys{"ALERTMANAGER_TOKEN": "t", "ALERTMANAGER_URL": "http://right.invalid"})
	config.URL = "http://other.invalid"
	if _, err := New(config); err == nil || !strings.Contains(err.Error(), "in place of the sink's url") {
		t.Errorf("got %v", err)
	}
}
