package e2e

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/client"
	"github.com/tenderfleet/tender/test/sandbox"
)

func eventSource(criteria string) string {
	return document("lib.projectsveltos.io/v1beta1", "EventSource", "name: billing", []string{"messagingMatchCriteria: [" + criteria + "]"})
}

// tenantTrigger makes the profile tenant-SUBJECT for the cluster that heard the event, until an event of the type closed.
func tenantTrigger(spec ...string) string {
	return document("lib.projectsveltos.io/v1beta1", "EventTrigger", "name: tenants", append(spec,
		"sourceClusterSelector: {matchLabels: {env: test}}", "eventSourceName: billing", "oneForEvent: true",
		"profileNameFormat: 'tenant-{{ .CloudEvent.subject }}'",
		`cloudEventAction: '{{ if eq .CloudEvent.type "closed" }}Delete{{ else }}Create{{ end }}'`))
}

func instantiated(document string) string {
	if strings.Contains(document, "metadata: {annotations: {") {
		return strings.Replace(document, "annotations: {", "annotations: {"+api.AnnotationInstantiate+": ok, ", 1)
	}
	return annotated(api.AnnotationInstantiate, document)
}

func (f *fleet) tenantEvent(eventType, subject string, data map[string]string) event.Event {
	e := event.New()
	e.SetID(rand.Text())
	e.SetSource("billing")
	e.SetType(eventType)
	e.SetSubject(subject)
	f.must(e.SetData(event.ApplicationJSON, data))
	return e
}

// publishEvent sends an event to the gateway with a publisher's token, and waits for its rollout.
func (f *fleet) publishEvent(e event.Event) client.Receipt {
	f.t.Helper()
	token := f.run("token", "create", strings.ToLower(rand.Text()), "--role", "publisher")
	gateway, err := client.New(f.server.HTTP, token, nil)
	f.must(err)
	ctx, cancel := context.WithTimeout(f.t.Context(), *patience)
	defer cancel()
	_, err = gateway.Send(ctx, e)
	f.must(err)
	receipt, err := gateway.WaitForRollout(ctx, e.Source(), e.ID())
	f.must(err)
	return receipt
}

func TestEventTextStaysTextOnEveryPath(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	const (
		text = "x\"' # {{ .Cluster.metadata.name }} ${HOME} &a *a \\n \U0010fe41 ]]\n  added: field\n---\n" +
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: added}}\n"
		x    = "{{ .CloudEvent.data.text }}"
		head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: $NS, name: "
	)
	later := func(action string) string { return "{{`{{ " + action + " }}`}}" }
	f.apply(eventSource("{cloudEventSource: billing}"),
		instantiated(source("plain", head+"plain}\ndata:\n  value: "+x, head+"block}\ndata:\n  value: |-\n    "+x, configMap("patched", "no"))),
		instantiated(templated(source("twice", head+"twice}\ndata:\n  value: \""+later(".Cluster.metadata.name")+x+"\"",
			head+"generated}\ndata:\n  value: "+later(`index (getResource "made").data "content.yaml" | b64dec`)))),
		instantiated(annotated(api.AnnotationLua, source("lua", "function evaluate() return {resources = [["+head+"lua}\ndata: {value: '"+x+"'}]]} end"))),
		instantiated(secretSource("secret", "apiVersion: v1\nkind: Secret\nmetadata: {namespace: $NS, name: secret}\ndata: {value: {{ b64enc .CloudEvent.data.text }}}")),
		instantiated(source("values", "value: {{ toYaml .CloudEvent.data.text }}")), secretSource("made", x),
		instantiated(source("patch", "target: {name: patched}\npatch: |\n  - {op: replace, path: /data/value, value: {{ quote .CloudEvent.data.text }}}")),
		f.treeSource("built", kustomized(renderedMap("built", "{{ .Text }}"))),
		tenantTrigger(
			"policyRefs: [{kind: ConfigMap, name: plain}, {kind: ConfigMap, name: twice}, {kind: ConfigMap, name: lua}, {kind: Secret, name: secret}]",
			helmCharts(release{name: "{{ .CloudEvent.subject }}", values: "value: " + x}, release{name: "from", more: "valuesFrom: [{kind: ConfigMap, name: values}]"}),
			kustomizationRef("built", "values: {Text: '"+x+"'}"), "patchesFrom: [{kind: ConfigMap, name: patch}]",
			"secretGenerator: [{name: made, nameFormat: 'made-{{ .CloudEvent.subject }}'}]",
			"templateResourceRefs: [{identifier: made, resource: {apiVersion: v1, kind: Secret, namespace: projectsveltos, name: 'made-{{ .CloudEvent.subject }}'}}]"))

	f.publishEvent(f.tenantEvent("opened", "acme", map[string]string{"text": text}))
	c.want(values{"plain": text, "block": text, "patched": text, "twice": "a" + text, "generated": text, "lua": text, "acme": text, "from": text, "built": text})
	equal(f, "fields", len(c.configMap("plain").Data), 1)
	secret, err := c.Client.CoreV1().Secrets(f.ns).Get(t.Context(), "secret", metav1.GetOptions{})
	f.must(err)
	equal(f, "the Secret", string(secret.Data["value"]), text)
	f.omits(f.run("get", "eventrecords", "-o", "yaml"), "HOME")

	// A user's profile gets the real text of what a trigger has made.
	reader := profile("reader", everywhere, policyRefs("reader"),
		"templateResourceRefs: [{identifier: made, resource: {apiVersion: v1, kind: Secret, namespace: projectsveltos, name: made-acme}}]")
	f.deploy(reader, templated(source("reader", head+"reader}\ndata:\n  value: "+`{{ index (getResource "made").data "content.yaml" | b64dec }}`,
		"apiVersion: v1\nkind: Secret\nmetadata: {namespace: $NS, name: copied}\ndata: {{ toJson (getResource \"made\").data }}")))
	equal(f, "the reader's value", c.configMap("reader").Data["value"], text)
	secret, err = c.Client.CoreV1().Secrets(f.ns).Get(t.Context(), "copied", metav1.GetOptions{})
	f.must(err)
	equal(f, "the copied Secret", string(secret.Data["content.yaml"]), text)
	f.run("delete", "clusterprofile", "reader", "--wait", timeoutFlag())

	f.publishEvent(f.tenantEvent("closed", "acme", nil))
	c.want(values{})
	f.omits(f.run("get", "eventrecords,clusterprofiles,configmaps,secrets", "-A"), "acme")
}

func TestAUsersOwnPrivateUseCharactersAreLeftAlone(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	const text, escaped = "a\U0010fe41\U0010fe0a\U0010ff00b", `"a\U0010fe41\U0010fe0a\U0010ff00b"`
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: $NS, name: "
	f.deploy(source("plain", head+"plain}\ndata: {value: "+escaped+"}"),
		templated(source("rendered", head+"rendered}\ndata:\n  value: {{ "+escaped+" | b64enc | b64dec | indent 0 | quote }}")),
		profile("own", everywhere, policyRefs("plain", "rendered"), helmCharts(release{name: "chart", values: "value: " + escaped})))
	c.want(values{"plain": text, "rendered": text, "chart": text})
}

func TestTriggerExamples(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare, "--label", "env=staging")
	example := func(name string) string {
		content, err := os.ReadFile(filepath.Join(examplesDir, name))
		f.must(err)
		return string(content)
	}
	var bodies sync.Map
	receiver := f.serveHTTP(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies.Store(r.Header.Get("Webhook-Id"), string(body))
	}))
	f.apply(strings.Replace(example("webhook/sink.yaml"), "https://hooks.example", receiver.URL, 1))
	trigger := strings.Replace(example("triggers/trigger.yaml"), "namespace: triggers", "namespace: $NS", 1)
	f.apply(trigger)
	opened := event.New()
	f.must(opened.UnmarshalJSON([]byte(example("triggers/opened.event"))))
	f.publishEvent(opened)
	equal(f, "settings", c.configMap("tenant-acme").Data, map[string]string{"company": `Acme: "Anvils" & Co. #1`, "seats": "25"})
	f.mentions(f.run("get", "eventtriggers,eventrecords"), "Listening", "tenant-acme")

	f.eventually(func() error {
		return unless(get[api.WebhookSink](f, "sink", "alerts").Status.Delivered > 0, "nothing is delivered")
	})
	id := get[api.WebhookSink](f, "sink", "alerts").Status.LastDeliveredID
	body, _ := bodies.Load(id)
	viewer := f.run("token", "create", "viewer", "--role", "viewer")
	f.mentions(f.run("events", "--type", "profile.*", "-o", "json", "--server", f.server.HTTP, "--token", strings.TrimSpace(viewer)), body.(string))
	f.shows("events --since 1h", "profile.completed", "tenant-acme")

	f.restart()
	f.deploy(strings.Replace(trigger, "data.seats", "data.seats | add 1", 1))
	equal(f, "seats", c.configMap("tenant-acme").Data["seats"], "26")
	f.mentions(f.fail(strings.Replace(trigger, "data.seats", "data.chairs", 1), "apply", "-f", "-", "--wait"), "warning: EventTrigger tenants", "chairs")
	f.mentions(f.run("get", "eventtriggers", "-o", "wide"), "RenderFailed", `no entry for key "chairs"`)
	equal(f, "seats", c.configMap("tenant-acme").Data["seats"], "26")
	f.run("delete", "eventrecords", "-l", api.LabelEventTrigger+"=tenants", "--yes", "--wait", timeoutFlag())
	c.want(values{})
}

func triggersListenThroughTheBridge(f *fleet, h *hub) {
	theirs := sandbox.Tender{Binary: suite.binary, Dir: f.t.TempDir()}
	server, err := theirs.Up(f.t.Context())
	f.must(err)
	f.servers = append(f.servers, server)
	token, err := os.ReadFile(filepath.Join(theirs.Home(), "token"))
	f.must(err)
	conn, err := nats.Connect(server.NATS, nats.Token(strings.TrimSpace(string(token))))
	f.must(err)
	defer conn.Close()

	h.startBridge()
	c := h.register("a", bare)
	kit := func(prefix string) string {
		return instantiated(source("kit", renderedMap("tenant", prefix+"{{ .CloudEvent.data.plan }}")))
	}
	h.apply("{apiVersion: v1, kind: Namespace, metadata: {name: projectsveltos}}",
		`{apiVersion: v1, kind: Secret, metadata: {namespace: projectsveltos, name: sveltos-nats}, stringData: {sveltos-nats: '{"nats": {"configuration": `+
			`{"url": "`+server.NATS+`", "subjects": ["tenants.>"], "authorization": {"token": "`+strings.TrimSpace(string(token))+`"}}}}'}}`,
		eventSource("{subject: '^tenants.>$'}"), tenantTrigger(policyRefs("kit")), kit(""))
	h.do("wait", "--for=condition=Ready", "eventtrigger/tenants", timeoutFlag())
	f.eventually(func() error { return missing(f.run("get", "listeners"), "Listening") })
	opened, err := f.tenantEvent("opened", "acme", map[string]string{"plan": "gold"}).MarshalJSON()
	f.must(err)
	f.must(conn.Publish("tenants.eu", opened))
	c.await(values{"tenant": "gold"})
	h.awaitText("get clustersummaries -o yaml", "name: tenant-acme-sveltos-a", "kind: EventTrigger", "state: Provisioned")
	h.awaitText("get eventtrigger tenants -o yaml", "profiles: 1", "status: Provisioned")

	h.apply(kit("plan-"))
	c.await(values{"tenant": "plan-gold"})
	h.do("delete", "eventtriggers,eventsources", "--all")
	c.await(values{})
	h.awaitNames("clustersummaries")
	h.do("delete", "secret", "sveltos-nats", "--namespace=projectsveltos")
}
