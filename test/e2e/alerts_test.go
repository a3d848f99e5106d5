package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tenderfleet/tender/pkg/api"
)

// inbox keeps the bodies of the requests that it has taken.
type inbox struct {
	mu     sync.Mutex
	bodies []string
}

func (i *inbox) take(r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.bodies = append(i.bodies, string(body))
}

func (i *inbox) last() string {
	i.mu.Lock()
	defer i.mu.Unlock()
	if len(i.bodies) == 0 {
		return ""
	}
	return i.bodies[len(i.bodies)-1]
}

const lightsCheck = `
apiVersion: lib.projectsveltos.io/v1beta1
kind: HealthCheck
metadata: {name: lights}
spec:
  resourceSelectors: [{group: "", version: v1, kind: ConfigMap, namespace: $NS, name: light}]
  evaluateHealth: |
    function evaluate()
      local entries = {}
      for _, light in ipairs(resources) do
        table.insert(entries, {resource = light, status = "Degraded", message = light.data.value})
      end
      return {resources = entries}
    end
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: ClusterHealthCheck
metadata: {name: watch}
spec:
  clusterSelector: {matchExpressions: [{key: absent, operator: DoesNotExist}]}
  livenessChecks: [{name: lights, type: HealthCheck, livenessSourceRef: {kind: HealthCheck, name: lights}}]
  notifications:
  - {name: event, type: KubernetesEvent}
  - {name: chat, type: Slack, notificationRef: {apiVersion: v1, kind: Secret, namespace: default, name: slack}}`

func alertsReachPeopleThroughTheBridge(f *fleet, h *hub) {
	const token = "xoxb-must-not-show"
	var chat, manager inbox
	services := f.serveHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/api/v2/alerts":
			manager.take(r)
		case r.URL.Path != "/slack/chat.postMessage":
			http.NotFound(w, r)
		case r.Header.Get("Authorization") != "Bearer "+token:
			fmt.Fprint(w, `{"ok":false,"error":"invalid_auth"}`)
		default:
			chat.take(r)
			fmt.Fprint(w, `{"ok":true}`)
		}
	}))
	secret := func(token string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: slack}, type: %s, stringData: {SLACK_TOKEN: %s, SLACK_CHANNEL_ID: C1, SLACK_API_URL: '%s/slack'}}",
			api.SecretTypeProfile, token, services.URL)
	}
	const summaries = "get clusterhealthcheck watch -o jsonpath={.status.clusterCondition[0].notificationSummaries}"
	c := h.register("a", bare)
	c.create(configMap("light", "red <!channel>"))
	h.apply(lightsCheck, secret(token+"-revoked"))
	f.start()
	f.apply(document("tender.dev/v1", "WebhookSink", "name: manager", []string{"format: Alertmanager", "url: " + services.URL}))
	h.startBridge()

	// The chat's wrong token holds up neither of the others.
	h.awaitEvent("watch", "Warning", "ClusterHealthCheck", "red")
	h.awaitText("describe clusterhealthcheck watch", "Events:", "Warning")
	h.awaitText(summaries, `{"name":"event","status":"Delivered"}`, `"failureMessage":"answered 200 OK: invalid_auth"`)
	f.eventually(func() error {
		return missing(manager.last(), `"alertname":"TenderHealthcheckFailed"`, `"cluster":"default/a"`, `"affected_clusters":"1"`)
	})
	f.mentions(f.fail("", "sink", "test", "watch", "--notification=chat"), "chat (Slack): failed: answered 200 OK: invalid_auth")

	h.apply(secret(token))
	h.awaitText(summaries, `{"name":"chat","status":"Delivered"}`)
	f.mentions(chat.last(), "Health check failing", "red &lt; !channel&gt;", f.server.HTTP+"/#/SveltosCluster/default/a|")

	c.kubectl("", "delete", "configmap", "light")
	h.awaitEvent("watch", "Normal")
	f.eventually(func() error { return missing(chat.last(), "Health check passing") })
	f.eventually(func() error {
		return unless(!strings.Contains(manager.last(), "affected_clusters"), "the alert still fires: %s", manager.last())
	})

	root, err := os.ReadFile(filepath.Join(f.tender.Home(), "token"))
	f.must(err)
	through := func(token string) []string {
		return []string{"sink", "test", "chc/watch", "--server", f.server.HTTP, "--token", strings.TrimSpace(token)}
	}
	f.mentions(f.fail("", through(f.try("", "token", "create", "wall", "--role", "viewer").stdout)...), "only an admin")
	f.mentions(f.run(through(string(root))...), "event (KubernetesEvent): delivered", "chat (Slack): delivered", `answer: 200 OK {"ok":true}`)
	f.mentions(chat.last(), "This is a test of ClusterHealthCheck watch")
	f.omits(f.server.Log()+h.bridge.Log()+h.do("get", "clusterhealthchecks,events", "-o", "json"), token)

	// The management cluster has no garbage collector.
	h.do("delete", "clusterhealthchecks,healthchecks", "--all", timeoutFlag())
	h.stopBridge()
	h.do("delete", "healthcheckreports", "--all")
}
