package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenderfleet/tender/test/sandbox"
)

// reviewer returns the flags that make a command a reviewer's, through the gateway.
func (f *fleet) reviewer() []string {
	f.t.Helper()
	return []string{"--server", f.server.HTTP, "--token", strings.TrimSpace(f.run("token", "create", "pr", "--role=reviewer"))}
}

const readsVault = "templateResourceRefs: [{identifier: vault, resource: {apiVersion: v1, kind: Secret, namespace: default, name: vault}}]"

func TestAReviewersPlanIsTheSameWhateverTheSecretsHold(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	reviewer := f.reviewer()
	const password = `(index (getResource "vault").data "password" | b64dec)`
	f.publish("curious", tree{"templates/a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: curious}, data: {all: {{ list .Values ` +
		`(lookup "v1" "Secret" "$NS" "") (lookup "v1" "ConfigMap" "$NS" "foreign") | toJson | toJson }} }}`})
	db := func(r release) string {
		r.name = "db"
		return chartProfile(r)
	}
	frozen := func(value string) string {
		return `{apiVersion: v1, kind: ConfigMap, immutable: true, metadata: {namespace: $NS, name: frozen}, data: {value: "` + value + `"}}`
	}
	sealed := func(value string) string {
		return `{apiVersion: v1, kind: Secret, immutable: false, metadata: {namespace: $NS, name: login}, stringData: {password: "` + value + `"}}`
	}
	web := func(documents ...string) string {
		return join(templated(source("web", documents...)), profile("web", everywhere, readsVault, policyRefs("web")))
	}
	probe := func(spec string) string { return profile("probe", everywhere, readsVault, spec) }
	const fromValues = "valuesFrom: [{kind: Secret, namespace: default, name: values}]"
	const guess = "apple-horse"
	requests := []string{
		web(renderedMap("shown", "1") + "  more: {{ " + password + " }}"),
		web(`{{ if hasPrefix "a" ` + password + ` }}` + configMap("yes", "1") + `{{ end }}`),
		web(`{{ range $i := until (len ` + password + `) }}` + "\n---\n" + configMap("n{{ $i }}", "1") + `{{ end }}`),
		web(configMap("{{ "+password+" }}", "1"), `{{ fail `+password+` }}`),
		web(frozen(guess), sealed(guess)),
		probe(helmCharts(release{name: "{{ " + password + " }}"})),
		probe(helmCharts(release{name: "probe", version: `{{ if hasPrefix "a" ` + password + ` }}1.0.0{{ else }}9.0.0{{ end }}`})),
		probe(helmCharts(release{name: "probe", chart: "curious", more: "valuesFrom: [{kind: Secret, namespace: default, name: vault}]"})),
		probe("policyRefs: [{kind: Secret, namespace: default, name: vault}]"),
		db(release{chart: "curious", more: fromValues}),
		db(release{chart: "curious", more: "options: {upgradeOptions: {reuseValues: true}}"}),
		db(release{values: "value: " + guess}),
		join(source("other", configMap("foreign", guess)), profile("other", everywhere, policyRefs("other"))),
		join(credentials("vault", "password", guess, "pair", guess+": 1"), secretSource("values", "value: "+guess)),
	}
	plansWith := func(value string) (plans []string) {
		c.kubectl("", "-n", f.ns, "delete", "configmap", "frozen", "--ignore-not-found")
		f.deploy(credentials("vault", "password", value, "pair", value+": 1"), secretSource("values", "value: "+value),
			web(frozen("{{ "+password+" }}"), sealed("{{ "+password+" }}")), db(release{more: fromValues}))
		c.kubectl(configMap("foreign", value), "apply", "-f", "-")
		deployed := time.Now()
		for _, request := range requests {
			r := f.try(request, append([]string{"plan", "-f", "-", "--full"}, reviewer...)...)
			f.mentions(r.stdout, "would change")
			plans = append(plans, fmt.Sprint(r.code, " ", r))
		}
		c.wantNoWrites(deployed)
		return plans
	}
	const other = "zebra-staple-of-another-length"
	right, wrong := plansWith(guess), plansWith(other)
	for i := range requests {
		equal(f, fmt.Sprint("plan ", i), wrong[i], right[i])
		f.omits(wrong[i], "zebra", base64.StdEncoding.EncodeToString([]byte(other))[:12])
	}
	f.mentions(wrong[0], "more: stand-in-", "stand-ins for the values of Secrets")
	f.mentions(wrong[5], "a Secret decides its name")
	f.mentions(wrong[9], `"value":"stand-in-`, "no lookup finds anything")
	f.mentions(wrong[13], "Nothing that could be checked would change", "secret/vault: its values are not compared")
	// An admin's plan does tell the right guess from the wrong one.
	f.mentions(f.plan(0, credentials("vault", "password", other, "pair", other+": 1")), "Nothing would change")
}

func TestAReviewersPlanShowsWhatAPullRequestDoes(t *testing.T) {
	f := newFleet(t)
	a, _ := f.addCluster("a", bare), f.addCluster("b", spare)
	reviewer := f.reviewer()
	for _, version := range []string{"1.0.0", "2.0.0"} {
		f.must(f.repo.Publish(sandbox.NewChart("store", version, tree{"templates/a.yaml": `
{{- $old := lookup "v1" "Secret" .Release.Namespace "store" }}
{{- if and .Release.IsUpgrade (not $old) }}{{ fail "the password is gone" }}{{ end }}
{apiVersion: v1, kind: Secret, metadata: {name: store}, data: {password: {{ dig "data" "password" (randAlphaNum 8 | b64enc) $old }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: store}, data: {login: {{ required "a login" .Values.db.login }}, version: {{ .Chart.Version }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: "of-{{ .Values.db.login }}"}}
{{- if eq .Chart.Version "1.0.0" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: dropped}}
{{- end }}`})))
	}
	store := func(version string) string {
		return chartProfile(release{name: "store", chart: "store", version: version, more: "valuesFrom: [{kind: Secret, namespace: default, name: values}]"})
	}
	frozen := func(value string) string { return configMap("frozen", value) + "immutable: true" }
	web := profile("web", everywhere, "policyRefs: [{kind: ConfigMap, namespace: default, name: web}, {kind: Secret, namespace: default, name: private}]")
	f.deploy(secretSource("values", "db: {login: ann}"), secretSource("private", configMap("private", "1")), store("1.0.0"), chartProfile(release{name: "old"}),
		source("web", configMap("web", "1"), configMap("extra", "1"), frozen("1")), web)
	deployed := time.Now()
	equal(f, "with no difference", f.plan(0, join(store("1.0.0"), web), reviewer...), "Nothing would change.\n")

	request := join(store("2.0.0"), profile("old"), chartProfile(release{name: "new"}), source("web", configMap("web", "2"), frozen("1")))
	out := f.plan(1, request, reviewer...)
	f.inOrder(out, "4 objects would change, which reaches 2 clusters", "Deletions:", "Releases:", "Not checked:", "2 clusters: a, b")
	f.mentions(out, "store 1.0.0 → 2.0.0 on 2 clusters", "new 1.0.0 is new on 2 clusters", "old 1.0.0 is uninstalled from 2 clusters",
		f.expand("ConfigMap $NS/extra of web is deleted on 2 clusters"), f.expand("ConfigMap $NS/dropped of store is deleted"),
		"-  version: 1.0.0", "+  version: 2.0.0", `+  value: "2"`, "stand-ins for the values of Secrets")
	f.omits(out, "update Secret", "ConfigMap "+f.ns+"/of-", "private", "Failures")

	broken := source("web", configMap("web", "1"), frozen("2"), refused)
	for _, flags := range [][]string{reviewer, nil} {
		f.inOrder(f.plan(2, broken, append(flags, "-o", "markdown")...), "It would fail on 2.", "#### Failures (2)", "ConfigMap $NS/frozen of web on 2 clusters (a, b)",
			"immutable", "Service $NS/refused", "99999", "#### Deletions (1)")
	}
	f.mentions(f.plan(2, profile("web", dependsOn("web")), append(reviewer, "-o", "markdown")...), "There is no plan", "cycle")
	f.inOrder(f.plan(1, join(store("1.0.0"), web), append(reviewer, "--delete")...), "delete ConfigMap $NS/private")
	a.wantNoWrites(deployed)
}

// witness serves nothing, and keeps all that it is sent.
type witness struct {
	mu   sync.Mutex
	seen strings.Builder
	next http.Handler
}

func (w *witness) ServeHTTP(to http.ResponseWriter, r *http.Request) {
	request, _ := httputil.DumpRequest(r, true)
	w.mu.Lock()
	w.seen.Write(request)
	w.mu.Unlock()
	w.next.ServeHTTP(to, r)
}

func (w *witness) take() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.seen.Reset()
	return w.seen.String()
}

func TestAReviewersPlanSendsCredentialsOnlyWhereTheyAreStoredFor(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	reviewer := f.reviewer()
	stranger, own := &witness{next: behindPassword(http.NotFoundHandler())}, &witness{next: behindPassword(f.repo)}
	elsewhere, charts := f.serveHTTP(stranger), f.serveHTTPS(own)
	repo := f.newGit()
	repo.commit(tree{"a.yaml": configMap("git", "1")})
	repo.git("branch", "next")
	git := f.serveHTTP(behindPassword(repo)).URL + sandbox.GitPath
	const login = "registryCredentialsConfig: {credentials: {name: login}, ca: {name: login}}"
	entry := "{name: app, version: %s, urls: ['%s/app-1.0.0.tgz']}"
	index := f.serveHTTP(newPage("{apiVersion: v1, entries: {app: [" + fmt.Sprintf(entry, "1.0.0", f.repo.URL()) + ", " + fmt.Sprintf(entry, "2.0.0", elsewhere.URL) + "]}}"))
	passing := func(version string) string {
		return chartProfile(release{name: "passing", repository: index.URL, version: version, more: login + ", options: {passCredentialsAll: true}"})
	}
	portOf := func(url string) string { return url[strings.LastIndex(url, ":")+1:] }
	f.run("label", "sveltoscluster", "a", "port="+portOf(f.repo.URL()))
	f.deploy(credentials("login", "username", "ann", "password", sitePassword, "ca.crt", charts.ca()), credentials("vault", "password", sitePassword),
		chartProfile(release{name: "web", repository: charts.URL, more: login}), passing("1.0.0"),
		chartProfile(release{name: "labelled", repository: "http://ann:" + sitePassword + "@127.0.0.1:{{ .Cluster.metadata.labels.port }}"}),
		fluxSource("GitRepository", "repo", git, "secretRef: {name: login}"), profile("git", everywhere, "policyRefs: [{kind: GitRepository, namespace: default, name: repo}]"))

	f.must(f.repo.Publish(suite.app.At("2.0.0")))
	f.mentions(f.plan(1, chartProfile(release{name: "web", repository: charts.URL, version: "2.0.0", more: login}), reviewer...), "web 1.0.0 → 2.0.0", "+  version: 2.0.0")
	f.omits(f.plan(1, fluxSource("GitRepository", "repo", git, "secretRef: {name: login}", "ref: {branch: next}"), reviewer...), "Not checked")
	f.mentions(own.take(), "Authorization")

	readsOCI := profile("git", everywhere, "policyRefs: [{kind: OCIRepository, namespace: default, name: repo}]")
	moved := chartProfile(release{name: "web", repository: elsewhere.URL, more: login})
	for _, request := range []string{
		moved,
		chartProfile(release{name: "web", repository: charts.URL, more: "registryCredentialsConfig: {credentials: {name: login}, insecureSkipTLSVerify: true}"}),
		chartProfile(release{name: "web", repository: elsewhere.oci("charts"), more: "registryCredentialsConfig: {credentials: {name: login}, plainHTTP: true}"}),
		passing("2.0.0"),
		chartProfile(release{name: "web", repository: elsewhere.URL + `/{{ index (getResource "vault").data "password" | b64dec }}`}, readsVault),
		profile("web", everywhere, "policyRefs: [{remoteURL: {url: '"+elsewhere.URL+"/a.yaml', secretRef: {namespace: default, name: login}}}]"),
		profile("web", everywhere, "policyRefs: [{remoteURL: {url: '"+elsewhere.URL+"/private'}}]"),
		fluxSource("GitRepository", "repo", elsewhere.URL, "secretRef: {name: login}"),
		join(fluxSource("OCIRepository", "repo", elsewhere.oci("files"), "secretRef: {name: login}", "insecure: true"), readsOCI),
		strings.Replace(sveltosCluster("default", "a"), "env: test", fmt.Sprintf("env: test, port: %q", portOf(elsewhere.URL)), 1),
		join(strings.Replace(c.secret(), "https://"+c.Address, elsewhere.URL, 1), addon("more", "1", everywhere)),
	} {
		f.mentions(f.plan(1, request, reviewer...), "Not checked")
	}
	f.plan(1, addon("more", "1", everywhere, fmt.Sprintf("validateHealths: [{name: up, featureID: Resources, metricSource: {url: %q, secretRef: {namespace: default, name: login}}, "+
		"metricQueries: [{name: up, query: up}], script: 'function evaluate() return {healthy = true} end'}]", elsewhere.URL)), reviewer...)
	f.mentions(f.plan(1, join(templated(source("shown", renderedMap("shown", "1")+"  all: {{ getResource \"p\" | toJson | quote }}")), profile("shown", everywhere, policyRefs("shown"),
		"templateResourceRefs: [{identifier: p, resource: {apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, name: labelled}}]")), reviewer...), "http://***@")
	seen := stranger.take()
	equal(f, "requests to the stranger", strings.Count(seen, " HTTP/1.1"), 1)
	f.mentions(seen, "GET /app-1.0.0.tgz")
	f.omits(seen+own.take(), "Authorization", sitePassword)

	f.plan(2, moved)
	f.mentions(stranger.take(), "Authorization")
}
