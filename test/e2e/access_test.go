package e2e

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/test/openapi"
)

func TestAPipelineDeploysAndAViewerSeesWhatTheContractSays(t *testing.T) {
	f := newFleet(t, "--probe-interval=200ms")
	root, err := os.ReadFile(filepath.Join(f.tender.Home(), "token"))
	f.must(err)
	ci := strings.TrimSpace(f.run("token", "create", "ci", "--role=publisher", "--grant-kinds=ClusterProfile,ConfigMap,Secret", "--grant-namespaces=default"))
	viewer := strings.TrimSpace(f.run("token", "create", "wall", "--role=viewer"))
	spec, err := openapi.Fetch(http.DefaultClient, f.server.HTTP, viewer)
	f.must(err)
	conn, err := nats.Connect(f.server.NATS, nats.Token(viewer))
	f.must(err)
	defer conn.Close()
	notices, err := conn.SubscribeSync("tender.notice.>")
	f.must(err)
	f.must(conn.Flush())
	heard := map[string]bool{}
	hear := func(subject string) {
		for !heard["tender.notice."+subject] {
			m, err := notices.NextMsg(*patience)
			f.must(err)
			f.must(spec.Message(m))
			heard[m.Subject] = true
		}
	}
	apply := []string{"apply", "-f", "-", "--server", f.server.HTTP, "--token", ci}

	c := f.addProxiedCluster("a", bare)
	const password = "correct-horse-battery-staple"
	vault := func(value string) string {
		return join(secretSource("vault", "{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: db}, stringData: {password: "+value+"}}"),
			profile("vault", everywhere, dependsOn("web"), "policyRefs: [{kind: Secret, namespace: default, name: vault}]"))
	}
	f.pipe(join(addon("web", "1", everywhere, "syncMode: ContinuousWithDriftDetection"), vault(password), chartProfile(release{name: "db"})),
		append(apply, "--wait", timeoutFlag())...)
	c.want(values{"web": "1", "db": "default"})
	hear("profile.ready")
	hear("profile.completed")
	c.kubectl("", "-n", f.ns, "patch", "configmap/web", "-p", `{"data": {"value": "edited"}}`)
	hear("drift.repaired")
	f.mentions(f.fail(sveltosCluster("default", "mine"), apply...), "outside the kinds and namespaces")
	hear("change.refused")
	f.pipe(join(source("web", "not: an object"), vault(password+"-2"), profile("rehearsal", everywhere, "syncMode: DryRun", "policyRefs: [{kind: Secret, namespace: default, name: vault}]")), apply...)
	hear("unit.failed")
	// The revision pins the Secret, and the gate keeps it from the cluster.
	f.pipe(promotion("policyRefs: [{kind: Secret, namespace: default, name: vault}]", stages(stage("none", "trigger: {manual: {}}"), "{name: all, "+everywhere+"}")),
		"apply", "-f", "-")
	hear("promotion.awaiting")

	const pair = "?profile=ClusterProfile/vault&cluster=SveltosCluster/default/a"
	queries := map[string][]string{
		"explanation": {pair}, "history": {"?profile=ClusterProfile/vault&version=1"}, "names": {"?kinds=ClusterProfile&name=wbe"},
		"overview": {"", "?of=SveltosCluster/default/a"}, "promotiondiff": {"?promotion=web&to=1"},
		"historydiff": {"?profile=ClusterProfile/vault"},
	}
	for kind := range strings.FieldsSeq("ClusterProfile SveltosCluster ConfigMap ClusterSummary ClusterConfiguration ClusterReport ClusterPromotion PromotionRun") {
		queries["objects"] = append(queries["objects"], "?kind="+kind)
	}
	ask := func(token, path string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, f.server.HTTP+path, nil)
		f.must(err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		f.must(err)
		defer response.Body.Close()
		body, err := spec.Response(response)
		f.must(err)
		f.must(unless(response.StatusCode == http.StatusOK, "%s: %s", path, body))
		return string(body)
	}
	for _, route := range spec.Routes() {
		name := strings.TrimPrefix(route, "/api/v1/")
		if slices.Contains([]string{"audit", "secrets", "withheld", "withheldresources", "plan", "receipt"}, name) {
			continue
		} else if queries[name] == nil {
			queries[name] = []string{""}
		}
		for _, query := range queries[name] {
			f.omits(ask(viewer, route+query), password, base64.StdEncoding.EncodeToString([]byte(password))[:32], "client-key-data")
		}
	}
	f.mentions(ask(strings.TrimSpace(string(root)), "/api/v1/secrets"), `"name":"vault"`)
	f.mentions(ask(strings.TrimSpace(string(root)), "/api/v1/plan?diffs=true&data={apiVersion:+v1,+kind:+ConfigMap,+metadata:+{name:+web}}"), `"configured"`)

	f.pipe(source("web", configMap("web", "2")), append(apply, "--wait", timeoutFlag())...)
	hear("unit.recovered")
	c.proxy.Close()
	hear("cluster.down")
}
