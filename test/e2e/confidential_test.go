package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// outlets gathers all that leaves Tender without an admin asking for it.
type outlets struct {
	*fleet
	viewer, publisher string
	collector         *sandbox.Collector

	mu   sync.Mutex
	seen strings.Builder
}

func newOutlets(t *testing.T) *outlets {
	o := &outlets{fleet: newStoppedFleet(t, "--log-level=debug")}
	o.collector = o.traceTo(sandbox.OTLPOverGRPC)
	o.start()
	o.viewer = strings.TrimSpace(o.run("token", "create", "wall", "--role=viewer"))
	o.publisher = strings.TrimSpace(o.run("token", "create", "ci", "--role=publisher", "--grant-kinds=ClusterProfile,ConfigMap,Secret", "--grant-namespaces=default"))
	sink := o.serveHTTP(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		o.keep("webhook " + string(body))
	}))
	o.apply(credentials("signing", "secret", "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz"),
		document("tender.dev/v1", "WebhookSink", "name: alerts", []string{"url: " + sink.URL, "secretRef: {namespace: default, name: signing}"}))
	return o
}

func (o *outlets) keep(text string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.seen.WriteString(text + "\n")
	return text
}

func (o *outlets) all() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.seen.String()
}

// view runs a command as a viewer.
func (o *outlets) view(args ...string) string {
	o.t.Helper()
	return o.keep(o.run(append(args, "--server", o.server.HTTP, "--token", o.viewer)...))
}

// send applies documents as a publisher, and keeps its receipt whether the rollout fails or not.
func (o *outlets) send(documents ...string) string {
	return o.keep(o.try(join(documents...), "apply", "-f", "-", "--wait", timeoutFlag(), "--server", o.server.HTTP, "--token", o.publisher).String())
}

// look reads all that a viewer can of the fleet, and of some profiles on the cluster a.
func (o *outlets) look(profiles ...string) {
	o.t.Helper()
	o.view("get", "clustersummaries,clusterreports,clusterconfigurations,clusterprofiles,sveltosclusters,gitrepositories", "-A", "-o", "json")
	o.view("events", "-o", "json")
	o.keep(o.try("", "status", "-o", "json", "--server", o.server.HTTP, "--token", o.viewer).String())
	for _, name := range profiles {
		o.view("explain", name, "a", "-o", "json")
	}
}

// wantNone ends Tender, and fails the test if an outlet has matched the pattern, in any case of letters.
func (o *outlets) wantNone(pattern string) {
	o.t.Helper()
	o.stopAll()
	o.keep(o.server.Log())
	for _, span := range o.collector.Spans() {
		o.keep(fmt.Sprintf("%+v", span))
	}
	marker := regexp.MustCompile(`(?i).{0,200}(` + pattern + `).{0,100}`)
	for _, leak := range marker.FindAllString(o.all(), 10) {
		o.t.Errorf("a secret is shown: %s", leak)
	}
}

func mapOf(body string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n" + body + "\n"
}

// leak is a chart that fails over a secret value.
type leak struct {
	value, template string
	// shown is what a viewer must still learn, and revealed what only an admin may.
	shown, revealed string
}

// drawnLeaks pairs secrets, transformations and faults. Each result begins with Zq8L, in some case of letters.
func drawnLeaks(count int) []leak {
	random := rand.New(rand.NewPCG(1, 1))
	transformations := []string{"upper", "lower", "trunc 5", "urlquery", "title", "nospace", `replace "a" "b"`}
	faults := []leak{
		{template: "{{ fail $v }}", shown: "templates/a.yaml:1"},
		{template: "{{ include $v . }}", shown: "templates/a.yaml:1"},
		{template: mapOf("  labels: {a: '{{ $v }}!'}"), shown: "metadata.labels: Invalid value"},
		{template: mapOf("data: {'{{ $v }}!': a}"), shown: "data[***]: Invalid value"},
		{template: mapOf("'{{ $v }}': a"), shown: "field not declared in schema"},
		{template: "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ $v }}!'} }", shown: "ConfigMap ***: metadata.name: Invalid value"},
	}
	leaks := make([]leak, count)
	for i := range leaks {
		leaks[i] = faults[i%len(faults)]
		leaks[i].value, leaks[i].revealed = fmt.Sprintf(`"Zq8La %x"`, random.Uint32()), "zq8l"
		leaks[i].template = "{{ $v := .Values.password | " + transformations[random.IntN(len(transformations))] + " -}} " + leaks[i].template
	}
	return leaks
}

func TestOnlyAnAdminWhoAsksSeesWhatAnErrorQuotes(t *testing.T) {
	o := newOutlets(t)
	c := o.addCluster("a", bare)
	unquoted := mapOf("data:\n  password: {{ .Values.password }}")
	leaks := append(drawnLeaks(6),
		leak{`"*Tr0ub4dor"`, unquoted, "templates/a.yaml: unknown anchor", "tr0ub4dor"},
		leak{`"{Zq8Lm2}"`, unquoted, "data.password: expected string", "zq8lm2"},
		leak{"83749261", unquoted, "data.password: expected string", "3749261"},
		leak{"83749261", mapOf("  labels: {a: '{{ .Values.password }}'}"), "metadata.labels: Invalid value", "8.3749261e+07"},
		leak{"Zq8L", "{{ fail .Values.password }}", "templates/a.yaml:1", "zq8l"},
	)
	var documents, names []string
	for i, l := range leaks {
		name := fmt.Sprint("leak-", i)
		o.publish(name, map[string]string{"templates/a.yaml": l.template})
		names = append(names, name)
		documents = append(documents, secretSource(name, "password: "+l.value),
			chartProfile(release{name: name, chart: name, more: "valuesFrom: [{kind: Secret, name: " + name + "}]"}, onceOnly))
	}
	c.create("{apiVersion: v1, kind: Secret, metadata: {name: live}, stringData: {password: Zq8Lm2}}")
	o.publish("lookup", map[string]string{"templates/a.yaml": `{{ fail ((lookup "v1" "Secret" .Release.Namespace "live").data.password | b64dec) }}`})
	leaks, names = append(leaks, leak{shown: "templates/a.yaml:1", revealed: "zq8l"}), append(names, "lookup")
	o.publish("schema", map[string]string{"values.schema.json": `{"properties": {"password": {"pattern": "^[a-z]+$"}}}`, "templates/a.yaml": unquoted})
	leaks, names = append(leaks, leak{shown: "/password: does not match pattern", revealed: "zq8l"}), append(names, "schema")
	documents = append(documents, chartProfile(release{name: "schema", chart: "schema", more: "valuesFrom: [{kind: Secret, name: leak-0}]"}, onceOnly))
	documents = append(documents, chartProfile(release{name: "lookup", chart: "lookup"}, onceOnly),
		chartProfile(release{name: "open", values: "fail: no Secret here"}, onceOnly),
		chartProfile(release{name: "unrelated", values: "fail: the same with decoys", more: "valuesFrom: [{kind: Secret, name: leak-0}]"}, onceOnly))
	o.mentions(o.send(documents...), "templates/a")

	for i, name := range names {
		c.awaitUnit(name, releaseUnit(name), api.StateFailed, leaks[i].shown, "tender explain --reveal")
		o.mentions(strings.ToLower(o.run("explain", name, "a", "--reveal")), leaks[i].revealed)
	}
	c.awaitUnit("open", releaseUnit("open"), api.StateFailed, "no Secret here")
	c.awaitUnit("unrelated", releaseUnit("unrelated"), api.StateFailed, "the same with decoys")
	o.mentions(o.fail("", "explain", "leak-0", "a", "--reveal", "--server", o.server.HTTP, "--token", o.viewer), "only an admin")
	o.eventually(func() error { return missing(o.all(), `webhook {`, "dev.tender.unit.failed") })
	o.keep(o.run("explain", "leak-0", "a", "-o", "wide"))
	o.look(names...)
	o.wantNone(`zq8l|tr0ub4dor|8\.?3749261`)
}

func TestPreviewsShowOnlyWhatComesOutTheSameWithDecoys(t *testing.T) {
	o := newOutlets(t)
	c := o.addCluster("a", bare)
	o.publish("db", map[string]string{"templates/a.yaml": mapOf(`data:
  url: "db://{{ .Values.password | urlquery }}@host"
  json: {{ dict "password" .Values.password | toJson | quote }}
  size: {{ .Values.size | quote }}`)})
	db := func(password, size string, spec ...string) string {
		return join(secretSource("db", fmt.Sprintf("password: %q", password)), credentials("login", "password", password),
			templated(source("plain", renderedMap("plain", "{{ .MgmtResources.login.data.password | b64dec | urlquery }}"))),
			profile("db", append(spec, everywhere, templateResources("Secret login"), policyRefs("plain"),
				helmCharts(release{name: "db", chart: "db", values: "size: " + size, more: "valuesFrom: [{kind: Secret, name: db}]"}))...))
	}
	plan := func(documents string) string { return o.keep(o.try(documents, "plan", "-f", "-", "--diff").String()) }
	o.mentions(plan(db("Zq8L&old<", "small")), "size: small", "url: '***'")
	o.deploy(db("Zq8L&old<", "small"))
	o.mentions(c.configMap("db").Data["url"], url.QueryEscape("Zq8L&old<"))
	o.mentions(plan(db("Zq8L&new<", "large")), "+  size: large", "+  url: '*** (changed)'", "+  value: '*** (changed)'")

	o.deploy(db("Zq8L&new<", "large", dryRun))
	c.awaitReport("db", actions{"db": api.ActionUpdateValues, "plain": api.ActionUpdate})
	o.mentions(o.view("get", "clusterreports", "-o", "json"), "+size: large")
	o.look("db")
	o.wantNone("zq8l")
}

func TestARepairAndAnUninstallQuoteNoSecret(t *testing.T) {
	o := newOutlets(t)
	c := o.addCluster("a", bare)
	o.publish("db", map[string]string{
		"templates/a.yaml": mapOf("data: {value: '{{ .Values.password | upper }}'}"),
		"templates/hook.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: last\n  annotations: {helm.sh/hook: pre-delete}\n" +
			"  labels: {a: '{{ .Values.password | upper }}!'}\n",
	})
	o.deploy(secretSource("db", "password: Zq8Lm2"),
		chartProfile(release{name: "db", chart: "db", more: "valuesFrom: [{kind: Secret, name: db}]"}, "syncMode: ContinuousWithDriftDetection"))

	// The policy lets only the edit by hand through, and quotes what it refuses.
	c.kubectl(o.expand(join(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps], resourceNames: [db]}]}
  validations: [{expression: "object.data.value == 'edited'", messageExpression: "'refused ' + object.data.value"}]`, `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}}}`)), "apply", "-f", "-")
	o.eventually(func() error {
		_, err := c.Client.CoreV1().ConfigMaps(o.ns).Update(t.Context(), c.configMap("db"), metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return unless(apierrors.IsInvalid(err), "the policy is not in force: %v", err)
	})
	c.kubectl("", "-n", o.ns, "patch", "configmap/db", "-p", `{"data": {"value": "edited"}}`)
	c.awaitUnit("db", releaseUnit("db"), api.StateFailed, "repair drift", "ValidatingAdmissionPolicy")
	o.mentions(o.run("explain", "db", "a", "--reveal"), "refused ZQ8LM2")
	o.look("db")

	o.pipe(profile("db"), "delete", "-f", "-", "--yes")
	c.awaitUnit("db", releaseUnit("db"), api.StateFailed, "metadata.labels: Invalid value")
	o.mentions(o.run("explain", "db", "a", "--reveal"), "ZQ8LM2!")
	o.look("db")
	o.wantNone("zq8l")
}

func TestAddressesShowNoCredential(t *testing.T) {
	o := newOutlets(t)
	c := o.newCluster("a", bare)
	withLogin := func(address string) string { return strings.Replace(address, "://", "://me:Zq8Lm2@", 1) }
	for name, field := range map[string]string{
		"scheme": `proxy-url: "ftp://me:Zq8Lm2@127.0.0.1:1"`, "escape": `proxy-url: "http://me:Zq8L%zz@127.0.0.1:1"`,
		"slash": `proxy-url: "http://me:Zq8L/m2@127.0.0.1:1"`, "server": `server: "https://me:Zq8L/m2@127.0.0.1:1"`,
	} {
		if !strings.HasPrefix(field, "server") {
			field += `, server: "https://127.0.0.1:1"`
		}
		kubeconfig := "{apiVersion: v1, kind: Config, clusters: [{name: c, cluster: {" + field + "}}], contexts: [{name: c, context: {cluster: c}}]}"
		o.apply(credentials(name, "kubeconfig", kubeconfig), sveltosCluster("default", name, "kubeconfigName: "+name))
		o.eventually(func() error {
			return missing(o.view("get", "sveltoscluster", name, "-o", "json"), "is not a valid URL")
		})
	}
	c.add()
	o.apply(chartProfile(release{name: "web", repository: withLogin(o.repo.URL())}),
		document("source.toolkit.fluxcd.io/v1", "GitRepository", "namespace: default, name: git", []string{"url: " + withLogin(o.repo.URL())}))
	c.awaitUnit("web", releaseUnit("web"), api.StateProvisioned)
	o.mentions(o.view("get", "gitrepository", "git", "-o", "json"), "://***@")
	o.mentions(o.view("history", "web", "--show=1"), "://***@")
	o.mentions(o.run("get", "clusterprofile", "web", "-o", "json"), "me:Zq8Lm2@")
	o.awaitNotice("cluster.down", "is not a valid URL")
	o.look("web")
	o.wantNone("zq8l")
}

// A viewer who can make the same digest from a guess can try passwords offline.
func TestDigestsOfSecretsCannotBeRecomputed(t *testing.T) {
	f := newFleet(t)
	a, b := f.addCluster("a", bare), f.addCluster("b", spare)
	secret := release{name: "secret", more: "valuesFrom: [{kind: Secret, name: values}]"}
	f.deploy(secretSource("values", "value: first"), chartProfile(secret), chartProfile(release{name: "open", values: "value: first"}))
	digests := func(c *cluster, name string) (values, feature string) {
		s := c.summary(name)
		return string(s.HelmReleaseSummaries[0].ValuesHash), string(s.FeatureSummaries[0].Hash)
	}
	guess, _ := digests(a, "open")
	elsewhere, _ := digests(b, "open")
	equal(f, "the digest of the same open values elsewhere", elsewhere, guess)
	values, feature := digests(a, "secret")
	equal(f, "a guess gives the digest of the values", values == guess, false)

	f.deploy(secretSource("values", "value: second"))
	f.deploy(secretSource("values", "value: first"))
	laterValues, laterFeature := digests(a, "secret")
	equal(f, "the same Secret gives a digest again", laterValues == values || laterFeature == feature, false)

	sealed := chartProfile(release{name: "sealed", values: sandbox.SOPSValues.Text()})
	f.deploy(sopsKey("default", "key", sandbox.SOPSKey), sealed)
	values, feature = digests(a, "sealed")
	f.deploy(chartProfile(release{name: "sealed"}))
	f.deploy(sealed)
	laterValues, laterFeature = digests(a, "sealed")
	equal(f, "the same decrypted values give a digest again", laterValues == values || laterFeature == feature, false)
}
